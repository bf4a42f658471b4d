(** The definitions of arXiv:2605.31558v1, whose numbers are used here.
    This file and Statements.v are all that a reader must check against the paper. *)

From Coq Require Export Reals ZArith List.
From Coq Require Import Classical_Prop ClassicalDedekindReals.
Export ListNotations.
Open Scope R_scope.
Coercion IZR : Z >-> R.

(** * Sums and extremes *)

Definition decide (P : Prop) : {P} + {~ P} :=
  match sig_not_dec P with left yes => left (NNPP P yes) | right no => right no end.

Definition indicator (P : Prop) : R := if decide P then 1 else 0.

Definition within (n d : Z) : Prop := (0 <= d < n)%Z.

(** f 0 + … + f (n − 1). *)
Definition total (n : Z) (f : Z -> R) : R :=
  fold_right Rplus 0 (map (fun d => f (Z.of_nat d)) (seq 0 (Z.to_nat n))).

(** The least upper bound of f on S, or 0 if there is none. Wherever it is used, f has finitely
    many values on S, so it is their maximum. *)
Definition greatest {T} (S : T -> Prop) (f : T -> R) : R :=
  let values y := exists t, S t /\ y = f t in
  match decide (bound values), decide (exists y, values y) with
  | left bounded, left inhabited => proj1_sig (completeness values bounded inhabited)
  | _, _ => 0
  end.

Definition least {T} (S : T -> Prop) (f : T -> R) : R := - greatest S (fun t => - f t).

(** * Attention (Definition C.1) *)

(** An input of length n is read from its end: x d is the token d places before the last one,
    for d from 0 to n − 1. So x 0 is the query, and d is a key's distance. *)
Definition input (token : Type) := Z -> token.

(** A logit function takes the query, the key and their distance. *)
Definition logit_function (token : Type) := token -> token -> Z -> R.

Definition logits {token} (logit : logit_function token) (x : input token) (d : Z) : R :=
  logit (x 0%Z) (x d) d.

(** Hard attention is shared equally among the greatest logits. *)
Inductive attention := Hard | Softmax (β : R).

Definition strength (mode : attention) (n : Z) (l : Z -> R) (d : Z) : R :=
  match mode with
  | Hard => indicator (forall e, within n e -> l e <= l d)
  | Softmax β => exp (β * l d)
  end.

Definition weight mode n l d : R := strength mode n l d / total n (strength mode n l).

(** One coordinate of the attention vector. *)
Definition attended {token} mode logit n (x : input token) (value : token -> R) : R :=
  total n (fun d => weight mode n (logits logit x) d * value (x d)).

Definition share {token} mode logit n (x : input token) (t : token) : R :=
  attended mode logit n x (fun key => indicator (key = t)).

(** A head scores a token by the attention on it, and by what the query itself adds. *)
Record head token :=
  { logit : logit_function token; gain : token -> R; residual : token -> token -> R }.
Arguments logit {token}. Arguments gain {token}. Arguments residual {token}.

Definition score {token} (h : head token) mode n x (t : token) : R :=
  gain h t * share mode (logit h) n x t + residual h (x 0%Z) t.

(** A task has inputs of each length. Each has an answer, and positions that should be attended. *)
Record task token := {
  vocabulary : token -> Prop;
  allowed : Z -> input token -> Prop;
  answer : Z -> input token -> token -> Prop;
  wanted : input token -> Z -> Prop }.
Arguments vocabulary {token}. Arguments allowed {token}.
Arguments answer {token}. Arguments wanted {token}.

(** A tie is a failure, as in Lemma F.1. *)
Definition decodes {token} (T : task token) h mode n x : Prop :=
  forall t u, answer T n x t -> vocabulary T u -> u <> t ->
  score h mode n x u < score h mode n x t.

Definition computes {token} (T : task token) h mode n : Prop :=
  forall x, allowed T n x -> decodes T h mode n x.

Definition computes_up_to {token} (T : task token) h mode n : Prop :=
  forall k, (1 <= k <= n)%Z -> computes T h mode k.

(** * Positional and symbolic heads (Definition D.1), on all inputs of length n *)

Definition positional {token} (logit : logit_function token) (n : Z) : Prop :=
  forall query key other d, (1 <= d < n)%Z -> logit query key d = logit query other d.

Definition symbolic {token} (logit : logit_function token) (n : Z) : Prop :=
  forall query key d e, (1 <= d < n)%Z -> (1 <= e < n)%Z -> logit query key d = logit query key e.

(** * Discrepancy (Definition 3.1) *)

Definition lead (n : Z) (l : Z -> R) (chosen : Z -> Prop) : R :=
  greatest (fun d => within n d /\ chosen d) l - greatest (fun d => within n d /\ ~ chosen d) l.

(** The largest logit less the second largest. *)
Definition top_gap (n : Z) (l : Z -> R) : R := greatest (within n) (fun e => lead n l (eq e)).

(** As printed: the greatest such gap over inputs. *)
Definition best_gap {token} (T : task token) logit n : R :=
  greatest (allowed T n) (fun x => top_gap n (logits logit x)).

Definition has_rival {token} (T : task token) n x : Prop := exists d, within n d /\ ~ wanted T x d.

(** Our reading: the least lead of the wanted positions. *)
Definition worst_gap {token} (T : task token) logit n : R :=
  least (fun x => allowed T n x /\ has_rival T n x) (fun x => lead n (logits logit x) (wanted T x)).

(** * Index (Definition F.1), with the integers 1 … m and the letters 0 … A − 1 *)

Inductive symbol := Letter (a : Z) | Integer (s : Z).

Definition is_symbol (m A : Z) (t : symbol) : Prop :=
  match t with Letter a => within A a | Integer s => (1 <= s <= m)%Z end.

Definition offset (t : symbol) : Z := match t with Letter _ => 0 | Integer s => s end.

Definition index (x : input symbol) : input symbol :=
  fun d => match x (d + offset (x d))%Z with Letter a => Letter a | Integer _ => x d end.

(** No integer points before the start. *)
Definition valid m A n (x : input symbol) : Prop :=
  forall d, within n d -> is_symbol m A (x d) /\ (d + offset (x d) < n)%Z.

Definition index_task m A : task symbol := {|
  vocabulary := is_symbol m A;
  allowed := valid m A;
  answer _ x t := t = index x 0%Z;
  wanted x d := d = offset (x 0%Z) |}.

(** * Retrieval (Definition F.2) and Reflexive (Definition F.3) *)

Definition bigram : Type := Z * symbol.

Definition is_bigram m A (t : bigram) : Prop := within A (fst t) /\ is_symbol m A (snd t).

Definition looks_up (t : bigram) : Prop := exists y, snd t = Letter y.

Definition wanted_letter (t : bigram) : Z :=
  match snd t with Letter y => y | Integer _ => fst t end.

(** Retrieval gives t at d. There is no such t if a look-up has no match, or two that differ. *)
Definition retrieves n (x : input bigram) (d : Z) (t : bigram) : Prop :=
  match snd (x d) with
  | Integer _ => t = x d
  | Letter y => (exists e, (d <= e < n)%Z /\ fst (x e) = y) /\
                (forall e, (d <= e < n)%Z -> fst (x e) = y -> x e = t)
  end.

Definition proper m A n (x : input bigram) : Prop :=
  forall d, within n d -> is_bigram m A (x d) /\ exists t, retrieves n x d t.

Definition retrieval_task m A : task bigram := {|
  vocabulary := is_bigram m A;
  allowed := proper m A;
  answer n x := retrieves n x 0%Z;
  wanted x d := fst (x d) = wanted_letter (x 0%Z) |}.

Definition reflexive {token} (x : input token) : input token := x.

(** * The two heads (F.2) *)

Definition ρ (angle : R) (u : R * R) : R * R :=
  (cos angle * fst u - sin angle * snd u, sin angle * fst u + cos angle * snd u).

(** kᵀ ρ(dθ) q, in one plane. *)
Definition rope (θ : R) (q k : R * R) (d : Z) : R :=
  fst k * fst (ρ (d * θ) q) + snd k * snd (ρ (d * θ) q).

Definition v : R * R := (0, 1).

Definition ω (A : Z) : R := 2 * PI / A.

Definition index_head θ : head symbol := {|
  logit query _ := rope θ (ρ (- (offset query * θ)) v) v;
  gain t := match t with Letter _ => 2 | Integer _ => 0 end;
  residual query t := indicator (query = t) |}.

(** Identity values, and no path from the query to the output. *)
Definition copying_head {token} logit : head token :=
  {| logit := logit; gain _ := 1; residual _ _ := 0 |}.

Definition retrieval_head θ A : head bigram := copying_head (fun query key =>
  rope θ (ρ (- (wanted_letter query * ω A)) v) (ρ (- (fst key * ω A)) v)).

(** Not in the paper: its logits ignore the tokens, and the query adds 2 to what it accepts. *)
Definition counting_head (by_distance : Z -> R) : head bigram := {|
  logit _ _ := by_distance;
  gain _ := 1;
  residual query t := 2 * indicator
    match snd query with Letter y => fst t = y | Integer _ => t = query end |}.

Definition index_worst θ m A := worst_gap (index_task m A) (logit (index_head θ)).
Definition index_best θ m A := best_gap (index_task m A) (logit (index_head θ)).
Definition retrieval_worst θ m A := worst_gap (retrieval_task m A) (logit (retrieval_head θ A)).
Definition retrieval_best θ m A := best_gap (retrieval_task m A) (logit (retrieval_head θ A)).

(** The gap of F.2.2: a match at e, against any other letter at any distance, present or not. *)
Definition retrieval_gap_in_proof (θ : R) (A n : Z) : R :=
  greatest (within n) (fun e => cos (e * θ)) -
  greatest (fun '(k, d) => (0 < k < A)%Z /\ within n d) (fun '(k, d) => cos (k * ω A + d * θ)).

(** * The multi-hop tasks (appendix B) *)

(** From d, h hops lead to t. *)
Fixpoint number_path (x : input symbol) (h : nat) (d : Z) (t : symbol) : Prop :=
  match h, x d with
  | O, Letter _ => x d = t
  | S h, Integer s => number_path x h (d + s)%Z t
  | _, _ => False
  end.

(** Every token that is looked up on the way has the property [each]. *)
Fixpoint letter_path (each : bigram -> Prop) n (x : input bigram) h d t : Prop :=
  match h with
  | O => x d = t /\ ~ looks_up t
  | S h => exists e, (d < e < n)%Z /\ snd (x d) = Letter (fst (x e)) /\ each (x e) /\
                     letter_path each n x h e t
  end.

(** No other kind of token has its left letter. *)
Definition unambiguous n (x : input bigram) (t : bigram) : Prop :=
  (0 <= fst t)%Z /\ forall d, within n d -> fst (x d) = fst t -> x d = t.

Definition targets_first n (x : input bigram) : Prop :=
  forall d e, within n d -> within n e -> looks_up (x d) -> ~ looks_up (x e) -> (d < e)%Z.

Definition blank : bigram := ((-1)%Z, Integer 0).

(** A round of Retrieval on any input, proper or not. Where Retrieval is undefined, the round
    may leave a blank, or any token of the input. *)
Definition retrieval_round n (x y : input bigram) : Prop :=
  forall d, within n d ->
  (forall t, retrieves n x d t -> y d = t) /\ (y d = blank \/ exists e, within n e /\ y d = x e).

Fixpoint retrieval_rounds (r : nat) n (x z : input bigram) : Prop :=
  match r with
  | O => x = z
  | S r => exists y, retrieval_round n x y /\ retrieval_rounds r n y z
  end.

(** * Words for the statements *)

Definition whole_turn (angle : R) : Prop := exists k : Z, angle = 2 * PI * k.

Definition untied (θ : R) (n : Z) : Prop := forall t, (1 <= t < n)%Z -> ~ whole_turn (t * θ).

Definition irrational (x : R) : Prop := forall a b : Z, b <> 0%Z -> x <> a / b.

Definition D (θ : R) (K : Z) : R := least (fun t => 1 <= t <= K)%Z (fun t => 1 - cos (t * θ)).

(** Σ exp(−β gap d) over the rivals d. Below 1, one position outweighs them all. *)
Definition odds (β : R) (n : Z) (rivals : Z -> Prop) (gap : Z -> R) : R :=
  total n (fun d => indicator (rivals d) * exp (- β * gap d)).

(** The input that is written so, from left to right. *)
Definition spelled {token} (first : token) (rest : list token) : input token :=
  fun d => nth (Z.to_nat d) (rev rest) first.
