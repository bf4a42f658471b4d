(** What is proved, in the order of arXiv:2605.31558v1. Definitions.v has the terms.

    Each definition here is a statement. The kernel checks that Theorems.v proves it, and that
    Examples.v meets its hypotheses. There are m integers and A letters, and n is the length. *)

From Ropeproof Require Import Definitions.

(** * Section 3.2: h rounds of Index or Retrieval, then Reflexive, solve at most h hops *)

Definition number_decomposition := forall x hops h t,
  number_path x hops 0 t -> (hops <= h)%nat ->
  reflexive (Nat.iter h index x) 0%Z = t.

(** The instance need not be proper. *)
Definition letter_decomposition := forall n x hops h t z,
  (1 <= n)%Z -> letter_path (unambiguous n x) n x hops 0 t -> (hops <= h)%nat ->
  retrieval_rounds h n x z ->
  reflexive z 0%Z = t.

Definition proper_letter_decomposition := forall m A n x hops h t z,
  (1 <= n)%Z -> proper m A n x -> targets_first n x ->
  letter_path (fun _ => True) n x hops 0 t -> (hops <= h)%nat -> retrieval_rounds h n x z ->
  reflexive z 0%Z = t.

(** c1 bc c2 ab is proper, but not after one round. *)
Definition a_round_can_end_properness :=
  let x := spelled (2, Integer 1)%Z [(1, Letter 2); (2, Integer 2); (0, Letter 1)]%Z in
  proper 2 3 4 x /\ forall y, retrieval_round 4 x y -> ~ proper 2 3 4 y.

(** * Theorem 3.1 (Feasibility) *)

Definition feasibility := forall m A n0,
  (1 <= m)%Z -> (1 <= A)%Z -> (1 < n0)%Z ->
  (exists θ β, computes_up_to (index_task m A) (index_head θ) (Softmax β) n0) /\
  (exists θ β, computes_up_to (retrieval_task m A) (retrieval_head θ A) (Softmax β) n0).

(** So what holds at the last position holds at every position. *)
Definition prefixes_are_inputs := forall m A n cut,
  within n cut ->
  (forall x, valid m A n x -> valid m A (n - cut) (fun d => x (d + cut)%Z)) /\
  (forall x, proper m A n x -> proper m A (n - cut) (fun d => x (d + cut)%Z)).

(** No gap below is an extreme over nothing. *)
Definition inputs_exist := forall m A n,
  (1 <= m)%Z -> (2 <= n)%Z ->
  ((1 <= A)%Z -> exists x, valid m A n x /\ has_rival (index_task m A) n x) /\
  ((1 <= A)%Z -> exists x, proper m A n x) /\
  ((2 <= A)%Z -> exists x, proper m A n x /\ has_rival (retrieval_task m A) n x).

(** ** Index (F.2.1) *)

Definition index_logit := forall θ query key d,
  logit (index_head θ) query key d = cos ((d - offset query) * θ).

Definition unique_maximum := forall θ m A n,
  (1 <= A)%Z -> (1 <= n)%Z ->
  let one_greatest l := exists s, within n s /\ forall d, within n d -> d <> s -> l d < l s in
  (forall x, valid m A n x -> one_greatest (logits (logit (index_head θ)) x)) <-> untied θ n.

(** Erratum. F.2.1 says that an irrational θ is enough. At θ = π, a b 2 has two greatest logits. *)
Definition an_irrational_angle_can_tie :=
  let x := spelled (Letter 0) [Letter 1; Integer 2] in
  let l := logits (logit (index_head PI)) x in
  irrational PI /\ valid 2 2 3 x /\ l 0%Z = l 2%Z /\ l 1%Z < l 0%Z.

Definition rational_angles_never_tie := forall (a b : Z) n,
  a <> 0%Z -> b <> 0%Z -> untied (a / b) n.

Definition index_decodes := forall θ m A n,
  (1 <= n)%Z -> untied θ n -> computes (index_task m A) (index_head θ) Hard n.

(** Only a letter can see n − 1 places back, if m is smaller, and it survives that tie. *)
Definition index_survives_one_tie := forall θ m A n,
  (0 <= m < n - 1)%Z -> untied θ (n - 1) -> computes (index_task m A) (index_head θ) Hard n.

Definition index_fails_at_a_tie := forall θ m A (q : Z) n,
  (1 <= m)%Z -> (1 <= A)%Z -> (1 <= q)%Z -> whole_turn (q * θ) ->
  (n = q + 1 /\ q <= m \/ q + 2 <= n /\ 4 <= n)%Z ->
  ~ computes (index_task m A) (index_head θ) Hard n.

(** ** Retrieval (F.2.2) *)

Definition retrieval_logit := forall θ A query key d,
  logit (retrieval_head θ A) query key d = cos ((fst key - wanted_letter query) * ω A + d * θ).

Definition retrieval_decodes := forall θ m A (n0 : Z),
  (1 <= A)%Z -> (1 <= n0)%Z -> 0 < θ < ω A / (2 * n0) ->
  computes_up_to (retrieval_task m A) (retrieval_head θ A) Hard n0.

(** The input may be improper, as a task instance often is. A look-up works at θ = 0 too. *)
Definition retrieval_decodes_any_defined_query := forall θ m A (n : Z) x,
  (1 <= n)%Z -> (forall d, within n d -> is_bigram m A (x d)) ->
  0 < θ \/ θ = 0 /\ looks_up (x 0%Z) -> (2 * n - 3) * θ < ω A ->
  decodes (retrieval_task m A) (retrieval_head θ A) Hard n x.

Definition last_safe_length := forall θ m A (n : Z),
  (1 <= m)%Z -> (2 <= A)%Z -> (2 <= n)%Z -> 0 < θ <= PI ->
  computes (retrieval_task m A) (retrieval_head θ A) Hard n <-> (2 * n - 3) * θ < ω A.

(** At θ = 0, a1 and a2 tie. *)
Definition retrieval_needs_rotation := forall m A,
  (2 <= m)%Z -> (1 <= A)%Z -> ~ computes (retrieval_task m A) (retrieval_head 0 A) Hard 2.

(** * Remark 3.1 *)

Definition index_is_positional := forall θ n, positional (logit (index_head θ)) n.

(** Erratum. The remark says that the Retrieval head is symbolic. At Figure 5A's values, c1 has
    two logits in c1 c1 a1. The head is symbolic only without rotation. *)
Definition retrieval_is_not_symbolic :=
  let l := logit (retrieval_head (27 / 10000) 8) (0, Integer 1)%Z (2, Integer 1)%Z in
  l 1%Z <> l 2%Z.

Definition retrieval_is_symbolic_only_unrotated := forall θ A n,
  (4 <= n)%Z -> symbolic (logit (retrieval_head θ A)) n <-> whole_turn θ.

Definition retrieval_is_nearly_symbolic := forall θ A query key (n d e turns : Z),
  (1 <= d < n)%Z -> (1 <= e < n)%Z ->
  let l := logit (retrieval_head θ A) query key in
  Rabs (l d - l e) <= (n - 2) * Rabs (θ - 2 * PI * turns).

(** Two inputs with one query and different answers get the same attention vector. So no
    activation function can be right on both. *)
Definition no_symbolic_head_computes_index := forall m A n,
  (1 <= m)%Z -> (2 <= A /\ 3 <= n \/ 1 <= A /\ 4 <= n)%Z ->
  exists x y, valid m A n x /\ valid m A n y /\ x 0%Z = y 0%Z /\ index x 0%Z <> index y 0%Z /\
  forall logit mode value, symbolic logit n ->
  attended mode logit n x value = attended mode logit n y value.

(** Erratum. The remark says that no positional head computes Retrieval. *)
Definition a_positional_head_computes_retrieval := forall by_distance β m A n,
  (1 <= n)%Z ->
  let h := counting_head by_distance in
  positional (logit h) n /\ computes (retrieval_task m A) h (Softmax β) n.

Definition uniform_attention_leads_by_one_in_n := forall β m A (n : Z) x t u,
  (1 <= n)%Z -> proper m A n x -> retrieves n x 0 t -> u <> t ->
  let score := score (counting_head (fun _ => 0)) (Softmax β) n x in
  score t - score u >= 1 / n.

Definition no_positional_head_copies_retrieval := forall logit mode m A n,
  (1 <= m)%Z -> (2 <= A)%Z -> (3 <= n)%Z -> positional logit n ->
  ~ computes (retrieval_task m A) (copying_head logit) mode n.

(** * Theorem 3.2 (Robustness) *)

(** ** Index *)

Definition index_gaps := forall θ m A n,
  (0 <= m)%Z -> (1 <= A)%Z -> (2 <= n)%Z ->
  index_worst θ m A n = D θ (n - 1) /\ index_best θ m A n = D θ (Z.max (n / 2) (n - 1 - m)).

(** Such p/q and p'/q' are successive convergents of θ/2π. *)
Definition closest_return := forall θ (p q p' q' K : Z),
  Z.abs (p' * q - p * q') = 1%Z -> (q * θ - 2 * PI * p) * (q' * θ - 2 * PI * p') <= 0 ->
  (1 <= q <= K)%Z -> (K < q')%Z ->
  D θ K = 1 - cos (q * θ).

Definition pigeonhole := forall θ (K : Z),
  (1 <= K)%Z ->
  let arc := 2 * PI / (K + 1) in
  D θ K <= Rmin (1 - cos θ) (1 - cos arc) /\ 1 - cos arc <= 2 * PI ^ 2 / (K + 1) ^ 2 /\
  D arc K = 1 - cos arc.

(** Erratum. As printed, the bound fails at Figure 5A's angle, and at Table 1's. *)
Definition index_bound_fails := forall A,
  (1 <= A)%Z ->
  let fails θ (n : Z) := index_best θ 16 A n > Rmin (1 - cos θ) (2 * PI ^ 2 / n ^ 2) in
  fails (4 / 5) 54%Z /\ fails (Rpower 10000 (-1 / 64)) 29%Z.

Definition index_bound_corrected := forall θ m A n,
  (0 <= m)%Z -> (1 <= A)%Z -> (2 <= n)%Z ->
  let M := Z.max (n / 2) (n - 1 - m) in
  index_best θ m A n <= Rmin (1 - cos θ) (2 * PI ^ 2 / (M + 1) ^ 2).

Definition index_bound_for_worst := forall θ m A (n : Z),
  (0 <= m)%Z -> (1 <= A)%Z -> (2 <= n)%Z ->
  index_worst θ m A n <= Rmin (1 - cos θ) (2 * PI ^ 2 / n ^ 2).

(** ** Retrieval, at any angle *)

(** A match at e, and at d a letter k places after the wanted one. *)
Definition retrieval_worst_at_any_angle := forall θ m A n,
  (1 <= m)%Z -> (2 <= A)%Z -> (2 <= n)%Z ->
  retrieval_worst θ m A n =
  least (fun '(e, k, d) => within n e /\ within n d /\ d <> e /\ (0 < k < A)%Z)
        (fun '(e, k, d) => cos (e * θ) - cos (k * ω A + d * θ)).

(** The query matches itself, and every other position holds its lowest letter. *)
Definition retrieval_best_at_any_angle := forall θ m A n,
  (1 <= m)%Z -> (1 <= A)%Z -> (2 <= n)%Z ->
  retrieval_best θ m A n =
  1 - greatest (fun d => 1 <= d < n)%Z (fun d => least (within A) (fun k => cos (k * ω A + d * θ))).

(** ** Retrieval, where (n − 1)θ ≤ ω/2, as the theorem's θ < ω/2n₀ implies *)

Definition retrieval_worst_when_slow := forall θ m A (n : Z),
  (1 <= m)%Z -> (2 <= A)%Z -> (2 <= n)%Z -> 0 <= θ -> (n - 1) * θ <= ω A / 2 ->
  retrieval_worst θ m A n = cos ((n - 2) * θ) - cos (ω A - (n - 1) * θ).

Definition retrieval_best_when_slow := forall θ m A (n : Z),
  (1 <= m)%Z -> (1 <= A)%Z -> (2 <= n)%Z -> 0 <= θ -> (n - 1) * θ <= ω A / 2 ->
  retrieval_best θ m A n = if Z.even A then 1 + cos ((n - 1) * θ) else 1 + cos (ω A / 2 - θ).

Definition retrieval_gap_in_proof_when_slow := forall θ A (n : Z),
  (2 <= A)%Z -> (1 <= n)%Z -> 0 <= θ -> (n - 1) * θ <= ω A / 2 ->
  retrieval_gap_in_proof θ A n = 1 - cos (ω A - (n - 1) * θ).

(** Erratum. At Figure 5A's values, the printed bound fails in all three readings. *)
Definition retrieval_bound_fails := forall m,
  (1 <= m)%Z ->
  let θ := 27 / 10000 in let printed := 1 - cos (ω 8 - 2 * θ) in
  θ < ω 8 / (2 * 145) /\ retrieval_best θ m 8 2 > printed /\
  retrieval_gap_in_proof θ 8 2 > printed /\ retrieval_worst θ m 8 2 > printed.

(** This one holds at any angle. *)
Definition retrieval_bound_for_worst_corrected := forall θ m A (n : Z),
  (1 <= m)%Z -> (2 <= A)%Z -> (2 <= n)%Z ->
  retrieval_worst θ m A n <= 1 - cos (ω A - (n - 1) * θ).

Definition gaps_never_rise := forall θ m A n longer,
  (1 <= m)%Z -> (1 <= A)%Z -> (2 <= n <= longer)%Z ->
  index_worst θ m A longer <= index_worst θ m A n /\
  index_best θ m A longer <= index_best θ m A n /\
  retrieval_best θ m A longer <= retrieval_best θ m A n /\
  ((2 <= A)%Z -> retrieval_worst θ m A longer <= retrieval_worst θ m A n).

(** * Remark 3.2 *)

Definition no_positional_encoding := forall m A n,
  (1 <= m)%Z -> (2 <= A)%Z -> (2 <= n)%Z ->
  retrieval_worst 0 m A n = 1 - cos (ω A) /\ 0 < 1 - cos (ω A).

(** * Lemma F.1 (From average hard attention to softmax attention) *)

(** The logit takes the length too, so it is any function of the two tokens and their positions.
    F takes the query and the attention vector, and scores each token. Every strict lead under
    hard attention survives softmax, for one β and all greater ones. *)
Definition softmax_suffices := forall token (Σ : list token) (logit : Z -> logit_function token)
    (dimension n0 : Z) (value : Z -> token -> R) (F : token -> (Z -> R) -> token -> R),
  (forall query a t ε, 0 < ε -> exists δ, 0 < δ /\ forall b,
     (forall i, within dimension i -> Rabs (b i - a i) < δ) ->
     Rabs (F query b t - F query a t) < ε) ->
  let output mode n x := F (x 0%Z) (fun i => attended mode (logit n) n x (value i)) in
  exists β0, forall β n x t u, β0 <= β -> (1 <= n <= n0)%Z ->
    (forall d, within n d -> In (x d) Σ) -> In t Σ -> In u Σ ->
    output Hard n x u < output Hard n x t -> output (Softmax β) n x u < output (Softmax β) n x t.

(** ** The least β, which the paper does not give *)

(** With one letter, the condition is still enough. *)
Definition index_least_beta := forall θ m A n β,
  (1 <= m)%Z -> (2 <= n)%Z ->
  let works := computes_up_to (index_task m A) (index_head θ) (Softmax β) n in
  let enough := forall s, (1 <= s <= Z.min m (n - 1))%Z ->
    odds β n (fun d => d <> s) (fun d => 1 - cos ((d - s) * θ)) < 1 in
  (enough -> works) /\ ((2 <= A)%Z -> works -> enough).

(** The first condition is for letter-integer queries, and the second for look-ups. *)
Definition retrieval_least_beta := forall θ m A (n : Z) β,
  (1 <= m)%Z -> (1 <= A)%Z -> (2 <= n)%Z -> 0 <= θ -> (n - 1) * θ <= ω A / 2 ->
  computes_up_to (retrieval_task m A) (retrieval_head θ A) (Softmax β) n <->
  odds β n (fun d => d <> 0%Z) (fun d => 1 - cos (d * θ)) < 1 /\
  ((2 <= A)%Z -> forall e, within n e ->
     odds β n (fun d => d <> e /\ (d <> 0 \/ e = n - 1))%Z
          (fun d => cos (e * θ) - cos (ω A - d * θ)) < 1).

(** Even at θ = 0, where only look-ups can be decoded, β must grow like ln n. *)
Definition least_beta_without_rotation := forall m A (n : Z) β,
  (1 <= m)%Z -> (2 <= A)%Z -> (2 <= n)%Z ->
  (forall x, proper m A n x -> looks_up (x 0%Z) ->
     decodes (retrieval_task m A) (retrieval_head 0 A) (Softmax β) n x) <->
  β > ln (n - 1) / (1 - cos (ω A)).

(** So each such condition says that β is above a root. *)
Definition odds_fall_through_one := forall n (rivals : Z -> Prop) gap root β,
  (forall d, within n d -> rivals d -> 0 < gap d) -> odds root n rivals gap = 1 ->
  odds β n rivals gap < 1 <-> β > root.

Definition enough_beta := forall (n e : Z) (rivals : Z -> Prop) gap g β,
  (2 <= n)%Z -> within n e -> ~ rivals e -> 0 < g ->
  (forall d, within n d -> rivals d -> g <= gap d) -> β > ln (n - 1) / g ->
  odds β n rivals gap < 1.
