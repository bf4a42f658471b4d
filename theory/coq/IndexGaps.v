(** The logits and the gaps of the Index head. *)

From Ropeproof Require Export Returns.

Theorem index_logit : Statements.index_logit.
Proof.
  intros θ query key d. simpl. unfold rope, ρ, v. simpl.
  rewrite Rmult_minus_distr_r, cos_minus, cos_neg, sin_neg. ring.
Qed.

Lemma index_logits θ x d :
  logits (logit (index_head θ)) x d = cos (Z.abs (d - offset (x 0%Z)) * θ).
Proof.
  unfold logits. rewrite index_logit. apply (cos_same 0).
  destruct (Z.abs_eq_or_opp (d - offset (x 0%Z))) as [-> | ->]; push_casts; lra.
Qed.

Lemma target_logit θ x : logits (logit (index_head θ)) x (offset (x 0%Z)) = 1.
Proof. now rewrite index_logits, Z.sub_diag, Rmult_0_l, cos_0. Qed.

Lemma index_logit_at_most_one θ x d : logits (logit (index_head θ)) x d <= 1.
Proof. rewrite index_logits. apply cos_at_most_one. Qed.

Lemma offset_of_valid m A n x : (1 <= n)%Z -> valid m A n x ->
  within n (offset (x 0%Z)) /\ (offset (x 0%Z) <= Z.max 0 m)%Z.
Proof. intros ? Valid. destruct (Valid 0%Z); [whole|]. destruct (x 0%Z); simpl in *; whole. Qed.

(** a … a s, or only letters if s = 0. *)
Definition pointing (s : Z) : input symbol :=
  fun d => if Z.eq_dec d 0 then (if Z.eq_dec s 0 then Letter 0 else Integer s) else Letter 0.

Lemma pointing_offset s : offset (pointing s 0%Z) = s.
Proof. unfold pointing. now split_equalities. Qed.

Lemma pointing_valid m A n s :
  (1 <= A)%Z -> within n s -> (s <= Z.max 0 m)%Z -> valid m A n (pointing s).
Proof. intros ? ? ? d ?. unfold pointing. split_equalities; simpl; whole. Qed.

Lemma index_has_rival m A n x : (2 <= n)%Z -> has_rival (index_task m A) n x.
Proof.
  intros. exists (if Z.eq_dec (offset (x 0)) 0 then 1 else 0)%Z. simpl. split_equalities; whole.
Qed.

Section OneInput.
  Variables (θ : R) (n : Z) (x : input symbol).
  Let s := offset (x 0%Z).
  Let l := logits (logit (index_head θ)) x.
  Let span := Z.max s (n - 1 - s).
  Hypotheses (Long : (2 <= n)%Z) (Inside : within n s).

  Lemma every_rival_is_behind d : within n d -> d <> s -> D θ span <= l s - l d.
  Proof. intros. unfold l, s in *. rewrite target_logit, index_logits. apply D_le. whole. Qed.

  Lemma one_rival_is_closest : exists d, within n d /\ d <> s /\ D θ span = l s - l d.
  Proof.
    destruct (D_attained θ span) as (t & ? & ->); [whole|].
    assert (exists d, within n d /\ Z.abs (d - s) = t) as (d & ? & <-).
    { destruct (Z_le_dec t s); [exists (s - t)%Z | exists (s + t)%Z]; whole. }
    exists d. unfold l, s in *. rewrite target_logit, index_logits. repeat split; whole.
  Qed.

  Lemma index_lead : lead n l (fun d => d = s) = D θ span.
  Proof.
    destruct (lead_of_one n l (fun d => d = s) s) as (second & ? & ? & -> & Top); [easy..|].
    destruct one_rival_is_closest as (d & ? & ? & ?). specialize (Top d).
    pose proof (every_rival_is_behind second). intuition lra.
  Qed.

  Lemma index_top_gap : top_gap n l = D θ span.
  Proof.
    apply Rle_antisym; [|apply (top_gap_ge _ _ s); auto using every_rival_is_behind].
    destruct (top_gap_attained n l Long) as (e & ? & Gap). destruct (Z.eq_dec e s) as [->|].
    - destruct one_rival_is_closest as (d & ? & ? & ->). auto.
    - specialize (Gap s Inside ltac:(lia)). pose proof (D_nonneg θ span ltac:(whole)).
      pose proof (index_logit_at_most_one θ x e). pose proof (target_logit θ x).
      unfold l, s in *. lra.
  Qed.
End OneInput.

Lemma index_worst_eq θ m A n : (1 <= A)%Z -> (2 <= n)%Z -> index_worst θ m A n = D θ (n - 1).
Proof.
  intros. unfold index_worst, worst_gap.
  rewrite (least_eq _ _ (pointing 0)); cbn [wanted index_task].
  - rewrite index_lead; rewrite ?pointing_offset; [f_equal|..]; whole.
  - split; [apply pointing_valid; whole | now apply index_has_rival].
  - intros x (Valid & _). apply offset_of_valid in Valid; [|lia].
    rewrite !index_lead; rewrite ?pointing_offset; [apply D_falls|..]; whole.
Qed.

Lemma index_best_eq θ m A n : (0 <= m)%Z -> (1 <= A)%Z -> (2 <= n)%Z ->
  index_best θ m A n = D θ (Z.max (n / 2) (n - 1 - m)).
Proof.
  intros. unfold index_best, best_gap. rewrite (greatest_eq _ _ (pointing (Z.min m (n / 2)))).
  - rewrite index_top_gap; rewrite ?pointing_offset; [f_equal|..]; whole.
  - apply pointing_valid; whole.
  - intros x Valid. apply offset_of_valid in Valid; [|lia].
    rewrite !index_top_gap; rewrite ?pointing_offset; [apply D_falls|..]; whole.
Qed.

Theorem index_gaps : Statements.index_gaps.
Proof. split; auto using index_worst_eq, index_best_eq. Qed.

Lemma D_bound θ (K : Z) : (1 <= K)%Z -> D θ K <= Rmin (1 - cos θ) (2 * PI ^ 2 / (K + 1) ^ 2).
Proof.
  intros (Both & ? & _)%(pigeonhole θ). apply Rle_trans with (1 := Both).
  now apply Rle_min_compat_l.
Qed.

Theorem index_bound_corrected : Statements.index_bound_corrected.
Proof. intros θ m A n **. rewrite index_best_eq by easy. apply D_bound. unfold M. whole. Qed.

Theorem index_bound_for_worst : Statements.index_bound_for_worst.
Proof.
  intros θ m A n **. rewrite index_worst_eq by easy.
  replace (IZR n) with ((n - 1)%Z + 1) by (push_casts; ring). apply D_bound. lia.
Qed.
