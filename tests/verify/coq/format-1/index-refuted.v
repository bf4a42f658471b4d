From Ropeproof Require Import Hints Bounds.

Theorem bound :
  let theta := 4 / 5 in
  let m := 16%Z in
  forall A : Z, (1 <= A)%Z ->
  let n := 54%Z in
  let best := index_best theta m A n in
  n ^ 2 <> 0 /\
  ~ (best <= Rmin (1 - cos theta) (2 * PI ^ 2 / n ^ 2)).
Proof. (* ropeproof format 1. The rest is untrusted hints. *)
  Ltac bits ::= constr:(158%positive).
  intros theta m A ? n best.
  subst m theta.
  assert (Lengths : n = 54%Z) by easy; clearbody n.
  assert (Covered : (n > 1)%Z) by lia.
  split.
  lengths n Covered 54%Z 54%Z.
    apply Rgt_not_eq.
    estimate.
  exfalso; lia.
  lengths n Covered 54%Z 54%Z.
    contrary.
    gap_above best (1 - cos (8 * (4 / 5))).
    index_gap; apply (D_floor 1 1 8 5 39); [whole | ..].
    estimate.
    estimate.
    intros best_room ?.
    replace (IZR n) with 54 by lra.
    rewrite (Rmin_right (1 - cos (4 / 5)) (2 * PI ^ 2 / 54 ^ 2)).
    estimate.
    estimate.
  exfalso; lia.
Qed.
