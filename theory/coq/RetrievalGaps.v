(** The logits and the gaps of the Retrieval head. *)

From Ropeproof Require Export Angles.

Theorem retrieval_logit : Statements.retrieval_logit.
Proof. intros θ A query key d. simpl. rewrite rope_of_turned. f_equal. ring. Qed.

(** The logit at distance d of the letter that is k places after the wanted one. *)
Definition code θ A (k d : Z) : R := cos (k * ω A + d * θ).

Definition places A (x : input bigram) d : Z := ((fst (x d) - wanted_letter (x 0%Z)) mod A)%Z.

Lemma cos_letter_mod A (k : Z) y : (1 <= A)%Z -> cos ((k mod A)%Z * ω A + y) = cos (k * ω A + y).
Proof.
  intros Some. destruct (arc A Some) as (_ & Turn). apply (cos_same (- (k / A))).
  rewrite Z.mod_eq, <- Turn by lia. push_casts. left. ring.
Qed.

Lemma retrieval_logits θ A x d : (1 <= A)%Z ->
  logits (logit (retrieval_head θ A)) x d = code θ A (places A x d) d.
Proof. intros. unfold logits, code, places. now rewrite retrieval_logit, cos_letter_mod, minus_IZR.
  Qed.

Lemma places_within A x d : (1 <= A)%Z -> within A (places A x d).
Proof. intros. apply Z.mod_pos_bound. lia. Qed.

Lemma places_of_match A x d : fst (x d) = wanted_letter (x 0%Z) -> places A x d = 0%Z.
Proof. unfold places. intros ->. now rewrite Z.sub_diag. Qed.

Lemma places_of_rival m A x d : is_bigram m A (x 0%Z) -> is_bigram m A (x d) ->
  fst (x d) <> wanted_letter (x 0%Z) -> (0 < places A x d < A)%Z.
Proof.
  intros (? & Query) (? & _) ?.
  assert (within A (wanted_letter (x 0%Z))) by (unfold wanted_letter; now destruct (snd (x 0%Z))).
  pose proof (places_within A x d ltac:(whole)). enough (places A x d <> 0%Z) by whole.
  unfold places, within in *. intros (c & ?)%Z.mod_divide; [|lia]. assert (c = 0%Z) by nia. lia.
Qed.

Lemma code_of_match θ A (e : Z) : code θ A 0 e = cos (e * θ).
Proof. unfold code. f_equal. ring. Qed.

Lemma code_of_last_letter θ A (d : Z) : (1 <= A)%Z -> code θ A (A - 1) d = cos (ω A - d * θ).
Proof. intros (_ & ?)%arc. apply (cos_same 1). push_casts. lra. Qed.

(** While keys turn by less than ω, the last letter is the strongest rival. *)
Lemma rival_at_most θ A (k d : Z) turn : (0 < k < A)%Z -> 0 <= d * θ <= turn -> turn <= ω A ->
  code θ A k d <= cos (ω A - turn).
Proof.
  intros. destruct (arc_of_two A); [lia|]. cast 1%Z k. cast k (A - 1)%Z. apply cos_far; nra.
Qed.

(** * Inputs *)

Lemma answer_is_present n x t : (1 <= n)%Z -> retrieves n x 0 t ->
  exists e, within n e /\ x e = t /\ fst (x e) = wanted_letter (x 0%Z).
Proof.
  unfold retrieves, wanted_letter. intros ?. destruct (snd (x 0%Z)).
  - intros ((e & ? & ?) & ?). exists e. auto.
  - intros ->. exists 0%Z. split; [whole | easy].
Qed.

Definition targets (letters : Z -> Z) : input bigram := fun d => (letters d, Integer 1).

Lemma targets_proper m A n letters :
  (1 <= m)%Z -> (forall d, within A (letters d)) -> proper m A n (targets letters).
Proof. intros ? ? d _. split; [split; simpl; auto; lia | now eexists]. Qed.

(** The query wants a. Its one match is at e, and every other token starts with the letter k. *)
Definition contest (e k : Z) (filler : symbol) : input bigram := fun d =>
  (if Z.eq_dec d e then 0%Z else k,
   if Z.eq_dec d 0 then Letter 0 else if Z.eq_dec d e then Integer 1 else filler).

Lemma contest_retrieves n e k filler d : (0 <= d <= e)%Z -> (e < n)%Z -> k <> 0%Z ->
  snd (contest e k filler d) = Letter 0 ->
    retrieves n (contest e k filler) d (contest e k filler e).
Proof.
  intros ? ? ? Wants. unfold retrieves. rewrite Wants. split.
  - exists e. simpl. split_equalities; lia.
  - intros i _. simpl. destruct (Z.eq_dec i e) as [->|]; easy.
Qed.

Lemma contest_proper m A n e k filler : (1 <= m)%Z -> (0 < k < A)%Z -> within n e ->
  filler = Integer 1 \/ filler = Letter 0 /\ e = (n - 1)%Z -> proper m A n (contest e k filler).
Proof.
  intros ? ? ? Filler d ?. split.
  - destruct Filler as [-> | (-> & _)]; split; simpl; split_equalities; simpl; whole.
  - destruct (snd (contest e k filler d)) eqn:Right.
    + assert (a = 0 /\ d <= e)%Z as (-> & ?).
      { revert Right. simpl.
        destruct Filler as [-> | (-> & ?)]; split_equalities; intros [=]; whole. }
      eexists. apply contest_retrieves; auto; whole.
    + unfold retrieves. rewrite Right. eauto.
Qed.

Lemma contest_logits θ A e k filler d : (0 < k < A)%Z ->
  logits (logit (retrieval_head θ A)) (contest e k filler) d =
  if Z.eq_dec d e then cos (d * θ) else code θ A k d.
Proof.
  intros. unfold logits, code. rewrite retrieval_logit. unfold wanted_letter. simpl.
  destruct (Z.eq_dec d e); f_equal; ring.
Qed.

Lemma contest_wants m A e k filler d :
  k <> 0%Z -> wanted (retrieval_task m A) (contest e k filler) d <-> d = e.
Proof. simpl. unfold wanted_letter. simpl. now destruct (Z.eq_dec d e). Qed.

(** * The least gap *)

Definition is_call A n '(e, k, d) : Prop := within n e /\ within n d /\ d <> e /\ (0 < k < A)%Z.

Section Worst.
  Variables (θ : R) (m A n : Z).
  Hypotheses (Integers : (1 <= m)%Z) (Letters : (2 <= A)%Z) (Long : (2 <= n)%Z).
  Let T := retrieval_task m A.
  Let gap x := lead n (logits (logit (retrieval_head θ A)) x) (wanted T x).

  Lemma gap_is_a_call x : allowed T n x /\ has_rival T n x ->
    exists e k d, is_call A n (e, k, d) /\ gap x = cos (e * θ) - code θ A k d.
  Proof.
    intros (Proper & d0 & ? & ?). destruct (Proper 0%Z) as (? & t & Answer); [whole|].
    destruct (answer_is_present n x t) as (e0 & ? & _ & ?); [lia | easy |].
    destruct (lead_attained n (logits (logit (retrieval_head θ A)) x) (wanted T x) e0 d0)
      as (e & d & (? & Match) & (? & Rival) & Lead & _); [easy.. |].
    exists e, (places A x d), d. split.
    - repeat (split; [easy || congruence|]). apply (places_of_rival m); auto. now apply Proper.
    - unfold gap. rewrite Lead, !retrieval_logits, (places_of_match A x e), code_of_match;
        easy || lia.
  Qed.

  Lemma contest_counts e k d : is_call A n (e, k, d) ->
    allowed T n (contest e k (Integer 1)) /\ has_rival T n (contest e k (Integer 1)).
  Proof.
    intros (? & ? & ? & ?). split; [apply contest_proper; auto|].
    exists d. unfold T. rewrite contest_wants by lia. easy.
  Qed.

  Lemma worst_le_call e k d :
    is_call A n (e, k, d) -> retrieval_worst θ m A n <= cos (e * θ) - code θ A k d.
  Proof.
    intros Call. apply Rle_trans with (gap (contest e k (Integer 1))).
    - apply (least_le _ gap _ (-2)); [now apply (contest_counts e k d)|].
      intros x (e' & k' & d' & _ & ->)%gap_is_a_call.
      pose proof (COS_bound (e' * θ)). pose proof (cos_at_most_one (k' * ω A + d' * θ)).
      unfold code. lra.
    - destruct Call as (? & ? & ? & ?). unfold gap. set (x := contest e k _).
      destruct (lead_of_one n (logits (logit (retrieval_head θ A)) x) (wanted T x) e)
        as (second & _ & _ & -> & Top); [easy | easy | intros; apply contest_wants; lia |].
      specialize (Top d ltac:(easy) ltac:(easy)). unfold x in *.
      rewrite (contest_logits θ A e k _ d) in Top by easy.
      rewrite (contest_logits θ A e k _ e) by easy.
      revert Top. split_equalities; easy || lra.
  Qed.

  Lemma worst_ge limit :
    (forall e k d, is_call A n (e, k, d) -> limit <= cos (e * θ) - code θ A k d) ->
    limit <= retrieval_worst θ m A n.
  Proof.
    intros Above. apply (least_ge _ gap (contest 0 1 (Integer 1))).
    - apply (contest_counts 0 1 1). simpl. whole.
    - intros x (e & k & d & ? & ->)%gap_is_a_call. auto.
  Qed.
End Worst.

Theorem retrieval_worst_at_any_angle : Statements.retrieval_worst_at_any_angle.
Proof.
  intros θ m A n **. apply Rle_antisym.
  - apply (least_ge _ _ (0, 1, 1)%Z); [whole|]. intros ((e, k), d). now apply worst_le_call.
  - apply worst_ge; [easy..|]. intros e k d Call.
    apply (least_le _ (fun '(e, k, d) => cos (IZR e * θ) - code θ A k d) (e, k, d)
             (retrieval_worst θ m A n) Call).
    intros ((e', k'), d'). now apply worst_le_call.
Qed.

Lemma retrieval_worst_falls θ m A n longer : (1 <= m)%Z -> (2 <= A)%Z -> (2 <= n <= longer)%Z ->
  retrieval_worst θ m A longer <= retrieval_worst θ m A n.
Proof. intros. apply worst_ge; try lia. intros e k d ?. apply worst_le_call; simpl in *; whole. Qed.

Theorem retrieval_bound_for_worst_corrected : Statements.retrieval_bound_for_worst_corrected.
Proof.
  intros θ m A n **. rewrite <- minus_IZR, <- code_of_last_letter, <- cos_0, <- (Rmult_0_l θ)
    by lia.
  apply worst_le_call; simpl; whole.
Qed.

(** A match at the far end, with the rival just after it, is the easier of the two orders. *)
Lemma far_match_is_easier θ w far : 0 <= θ <= far -> far <= w / 2 -> w <= PI ->
  cos (far - θ) - cos (w - far) <= cos far - cos (w - (far - θ)).
Proof.
  intros. enough (cos (far - θ) - cos far <= cos (w - far) - cos (w - (far - θ))) by lra.
  rewrite !form2. replace ((far - θ - far) / 2) with (- (θ / 2)) by lra.
  replace ((w - far - (w - (far - θ))) / 2) with (- (θ / 2)) by lra. rewrite sin_neg.
  assert (0 <= sin (θ / 2)) by (apply sin_ge_0; lra).
  set (a := (far - θ + far) / 2). set (b := (w - far + _) / 2). enough (sin a <= sin b) by nra.
  destruct (Rle_dec b (PI / 2)); [|rewrite <- (sin_PI_x b)]; apply sin_incr_1; unfold a, b in *;
    lra.
Qed.

Theorem retrieval_worst_when_slow : Statements.retrieval_worst_when_slow.
Proof.
  intros θ m A n **. destruct (arc_of_two A); [easy|]. cast 2%Z n. apply Rle_antisym.
  - rewrite <- !minus_IZR, <- code_of_last_letter by lia. apply worst_le_call; simpl; whole.
  - apply worst_ge; [easy..|]. intros e k d (? & ? & ? & ?). cast 0%Z d. cast 0%Z e.
    destruct (Z.eq_dec e (n - 1)) as [->|].
    + cast d (n - 2)%Z. rewrite minus_IZR.
      assert (code θ A k d <= cos (ω A - (n - 2) * θ)) by (apply rival_at_most; easy || nra).
      replace ((n - 2) * θ) with ((n - 1) * θ - θ) in * by ring.
      pose proof (far_match_is_easier θ (ω A) ((n - 1) * θ) ltac:(nra)). lra.
    + cast d (n - 1)%Z. cast e (n - 2)%Z.
      assert (code θ A k d <= cos (ω A - (n - 1) * θ)) by (apply rival_at_most; easy || nra).
      assert (cos ((n - 2) * θ) <= cos (e * θ)) by (apply cos_decr_1; nra). lra.
Qed.

Theorem no_positional_encoding : Statements.no_positional_encoding.
Proof.
  intros m A n **. destruct (arc_of_two A); [easy|].
  rewrite retrieval_worst_when_slow, !Rmult_0_r, Rminus_0_r by (easy || lra).
  pose proof (cos_farther 0 (ω A)). rewrite cos_0 in *. lra.
Qed.

Theorem retrieval_gap_in_proof_when_slow : Statements.retrieval_gap_in_proof_when_slow.
Proof.
  intros θ A n **. destruct (arc_of_two A); [easy|]. unfold retrieval_gap_in_proof.
  assert (Last : code θ A (A - 1) (n - 1) = cos (ω A - (n - 1) * θ))
    by now rewrite code_of_last_letter, minus_IZR by lia.
  rewrite (greatest_eq _ _ 0%Z), (greatest_eq _ _ (A - 1, n - 1)%Z); try whole.
  - now rewrite Rmult_0_l, cos_0, <- Last.
  - intros (k, d) (? & ?). fold (code θ A (A - 1) (n - 1)). rewrite Last.
    cast 0%Z d. cast d (n - 1)%Z. apply rival_at_most; easy || nra.
  - intros. rewrite Rmult_0_l, cos_0. apply cos_at_most_one.
Qed.

(** * The greatest gap *)

(** The lowest logit of any letter, when keys have turned by y. *)
Definition lowest (A : Z) (y : R) : R := least (within A) (fun k => cos (k * ω A + y)).

Lemma lowest_le A y (k : Z) : (1 <= A)%Z -> lowest A y <= cos (k * ω A + y).
Proof.
  intros. rewrite <- cos_letter_mod by easy.
  apply (least_le _ (fun k : Z => cos (k * ω A + y)) _ (-1)).
  - apply Z.mod_pos_bound. lia.
  - intros. apply COS_bound.
Qed.

(** The letter −i comes within r of half a turn, and no other comes closer. *)
Lemma lowest_eq A (i : Z) r y : (1 <= A)%Z -> y = PI + i * ω A + r -> - ω A / 2 <= r <= ω A / 2 ->
  lowest A y = - cos r /\ cos ((- i)%Z * ω A + y) = - cos r.
Proof.
  intros Some -> ?. destruct (arc A Some) as (? & Turn).
  assert (Opposite : forall k : Z, cos (k * ω A + (PI + i * ω A + r)) = - cos ((k + i) * ω A + r)).
  { intros. rewrite <- neg_cos. f_equal. ring. }
  assert (Own : cos ((- i)%Z * ω A + (PI + i * ω A + r)) = - cos r).
  { rewrite Opposite, opp_IZR. do 2 f_equal. ring. }
  split; [apply Rle_antisym | easy]; [rewrite <- Own; now apply lowest_le|].
  apply (least_ge _ _ 0%Z); [whole|]. intros k _. rewrite Opposite, <- (cos_abs r).
  apply Ropp_le_contravar, cos_away; [apply Rabs_pos|]. intros turns.
  replace (_ - _) with ((k + i - A * turns)%Z * ω A + r) by (rewrite <- Turn; push_casts; ring).
  generalize (k + i - A * turns)%Z. intros j.
  destruct (Z.lt_total j 0) as [|[->|]]; [cast j (-1)%Z | | cast 1%Z j]; try split_Rabs; nra.
Qed.

Definition lowest_letter A y : Z := (- steps (ω A) (y - PI) mod A)%Z.

Lemma lowest_attained A y : (1 <= A)%Z ->
  cos (lowest_letter A y * ω A + y) = lowest A y /\ lowest A y <= - cos (ω A / 2).
Proof.
  intros Some. destruct (arc A Some) as ((Arc & ?) & _).
  pose proof (nearest_multiple (ω A) (y - PI) Arc) as Near.
  unfold lowest_letter. rewrite cos_letter_mod by easy. set (i := steps _ _) in *.
  destruct (lowest_eq A i (y - PI - ω A * i) y) as (-> & ->); [easy | ring | easy |].
  split; [easy|]. rewrite <- (cos_abs (_ - _)). apply Ropp_le_contravar.
  apply cos_decr_1; try split_Rabs; lra.
Qed.

Lemma lowest_when_slow A y : (1 <= A)%Z -> 0 <= y <= ω A / 2 ->
  lowest A y = - cos (if Z.even A then y else ω A / 2 - y).
Proof.
  intros Some ?. destruct (arc A Some) as (? & Turn).
  destruct (Z.Even_or_Odd A) as [(half & Twice) | (half & Twice)];
    pose proof (f_equal IZR Twice) as Real; push_casts; rewrite Real in Turn.
  - replace (Z.even A) with true by now rewrite Twice, Z.even_mul.
    apply (lowest_eq A (- half)); push_casts; easy || lra.
  - replace (Z.even A) with false by now rewrite Twice, Z.add_comm, Z.even_add_mul_2.
    rewrite <- (cos_neg (_ - _)). apply (lowest_eq A (- half)); push_casts; easy || lra.
Qed.

(** Why a key elsewhere cannot lead the query by more than the query can lead that place. *)
Lemma highest_and_lowest A (k : Z) y : (1 <= A)%Z ->
  cos (k * ω A + y) + lowest A y <= 1 + lowest A 0.
Proof.
  intros Some. destruct (arc A Some) as (? & Turn). rewrite (lowest_when_slow A 0) by (easy || lra).
  destruct (Z.even A) eqn:Even.
  - apply Z.even_spec in Even as (half & ->).
    pose proof (lowest_le (2 * half) y (k + half) Some) as Opposite. push_casts.
    replace (_ * _ + y) with (k * ω (2 * half) + y + PI) in Opposite by lra.
    rewrite neg_cos, cos_0 in *. lra.
  - rewrite Rminus_0_r. pose proof (lowest_attained A y Some).
    pose proof (cos_at_most_one (k * ω A + y)). lra.
Qed.

Lemma retrieval_best_attained θ m A n : (1 <= m)%Z -> (1 <= A)%Z -> (2 <= n)%Z ->
  exists second, (1 <= second < n)%Z /\ retrieval_best θ m A n = 1 - lowest A (second * θ) /\
  forall d, (1 <= d < n)%Z -> lowest A (d * θ) <= lowest A (second * θ).
Proof.
  intros ? Some Long.
  destruct (argmax n (fun d => 1 <= d < n)%Z (fun d => lowest A (d * θ)) 1%Z)
    as (second & ? & Top); [lia | intros; whole |].
  exists second. split; [easy|]. split; [|easy]. unfold retrieval_best, best_gap.
  set (gap := fun x => top_gap _ _).
  assert (Ceiling : forall x, proper m A n x -> gap x <= 1 - lowest A (second * θ)).
  { intros x _. unfold gap.
    destruct (top_gap_attained n (logits (logit (retrieval_head θ A)) x) Long) as (e & ? & Gap).
    destruct (Z.eq_dec second e) as [<-|];
      [specialize (Gap 0%Z) | specialize (Gap second)]; specialize (Gap ltac:(whole) ltac:(lia));
      rewrite !retrieval_logits in Gap by easy; unfold code in Gap.
    - rewrite Rmult_0_l in Gap. pose proof (lowest_le A 0 (places A x 0) Some).
      pose proof (highest_and_lowest A (places A x second) (second * θ) Some). lra.
    - pose proof (lowest_le A (second * θ) (places A x second) Some).
      pose proof (cos_at_most_one (places A x e * ω A + e * θ)). lra. }
  set (x := targets (fun d => if Z.eq_dec d 0 then 0%Z else lowest_letter A (d * θ))).
  assert (Proper : proper m A n x).
  { apply targets_proper; [easy|]. intros d. split_equalities; [whole | apply Z.mod_pos_bound; lia].
    }
  apply Rle_antisym; [now apply (greatest_le _ _ x)|].
  apply Rle_trans with (gap x); [|now apply (greatest_ge _ _ _ _ Proper Ceiling)].
  apply (top_gap_ge _ _ 0%Z); [easy | whole |]. intros d ? ?.
  unfold logits. rewrite !retrieval_logit. unfold wanted_letter. simpl. split_equalities; [easy|].
  rewrite !Rminus_0_r, !Rmult_0_l, Rplus_0_l, cos_0, (proj1 (lowest_attained A _ Some)).
  specialize (Top d ltac:(whole)). lra.
Qed.

Theorem retrieval_best_at_any_angle : Statements.retrieval_best_at_any_angle.
Proof.
  intros θ m A n **. destruct (retrieval_best_attained θ m A n) as (second & ? & -> & ?); [easy..|].
  now rewrite (greatest_eq _ _ second).
Qed.

Lemma retrieval_best_le θ m A n d : (1 <= m)%Z -> (1 <= A)%Z -> (1 <= d < n)%Z ->
  retrieval_best θ m A n <= 1 - lowest A (d * θ).
Proof.
  intros ? ? Inside. destruct (retrieval_best_attained θ m A n) as (second & _ & -> & Top); try lia.
  specialize (Top d Inside). lra.
Qed.

Lemma retrieval_best_falls θ m A n longer : (1 <= m)%Z -> (1 <= A)%Z -> (2 <= n <= longer)%Z ->
  retrieval_best θ m A longer <= retrieval_best θ m A n.
Proof.
  intros. destruct (retrieval_best_attained θ m A n) as (second & ? & -> & _); try lia.
  apply retrieval_best_le; lia.
Qed.

Theorem retrieval_best_when_slow : Statements.retrieval_best_when_slow.
Proof.
  intros θ m A n **. destruct (arc A); [easy|]. cast 2%Z n.
  pose proof (retrieval_best_le θ m A n 1 ltac:(easy) ltac:(easy) ltac:(lia)) as First.
  pose proof (retrieval_best_le θ m A n (n - 1) ltac:(easy) ltac:(easy) ltac:(lia)) as Last.
  destruct (retrieval_best_attained θ m A n) as (d & ? & Best & _); [easy..|].
  cast 1%Z d. cast d (n - 1)%Z. rewrite Rmult_1_l in First. rewrite minus_IZR in Last.
  rewrite lowest_when_slow in First, Last, Best by (easy || nra). destruct (Z.even A).
  - assert (cos ((n - 1) * θ) <= cos (d * θ)) by (apply cos_decr_1; nra). lra.
  - assert (cos (ω A / 2 - θ) <= cos (ω A / 2 - d * θ)) by (apply cos_decr_1; nra). lra.
Qed.
