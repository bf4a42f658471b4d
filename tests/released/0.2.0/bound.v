From Ropeproof Require Import Hints Bounds.

Theorem bound :
  forall theta : R, 0 <= theta <= PI ->
  let m := 16%Z in
  forall A : Z, (1 <= A)%Z ->
  forall n : Z, (2 <= n)%Z ->
  let worst := index_worst theta m A n in
  n ^ 2 <> 0 /\
  worst <= 2 * PI ^ 2 / n ^ 2.
Proof. (* ropeproof format 1. The rest is untrusted hints. *)
  Ltac bits ::= constr:(268%positive).
  intros theta ? m A ? n Lengths worst.
  subst m.
  assert (Covered : (n > 1)%Z) by lia.
  split.
  lengths_from n 2%Z.
    apply Rgt_not_eq.
    estimate.
  lengths_from n 2%Z.
    gap_below worst (1 - cos (2 * PI * 1 / (n + 0))).
    index_gap; eapply Rle_trans; [apply (D_ceiling (n + 0) 1); whole | right; now push_casts].
    intros worst_room ?.
    destruct (cos_above_parabola (2 * PI * 1 / (n + 0))) as (part3 & ? & ->).
    cancel_to (1 * (part3 * 1 + worst_room * 1)) 1 1.
Qed.
