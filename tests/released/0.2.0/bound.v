From Ropeproof Require Import Hints Bounds.

Theorem bound :
  let theta := 4 / 5 in
  let m := 16%Z in
  forall A : Z, (1 <= A)%Z ->
  forall n : Z, (2 <= n <= 1000000000000000000)%Z ->
  let worst := index_worst theta m A n in
  n ^ 4 <> 0 /\
  worst >= 1 / n ^ 4.
Proof. (* ropeproof format 1. The rest is untrusted hints. *)
  Ltac bits ::= constr:(266%positive).
  intros theta m A ? n Lengths worst.
  subst m theta.
  assert (Covered : (n > 1)%Z) by lia.
  split.
  lengths n Covered 2%Z 1000000000000000000%Z.
    apply Rgt_not_eq.
    estimate.
  exfalso; lia.
  lengths n Covered 2%Z 8%Z.
    gap_above worst (1 - cos (7 * (4 / 5))).
    index_gap; apply (D_floor (-1) 1 7 1 8); [whole | ..].
    estimate.
    estimate.
    intros worst_room ?.
    estimate.
  lengths n Covered 9%Z 319%Z.
    gap_above worst (1 - cos (55 * (4 / 5))).
    index_gap; apply (D_floor 1 7 55 41 322); [whole | ..].
    estimate.
    estimate.
    intros worst_room ?.
    estimate.
  lengths n Covered 320%Z 51714%Z.
    gap_above worst (1 - cos (50399 * (4 / 5))).
    index_gap; apply (D_floor (-1) 6417 50399 6643 52174); [whole | ..].
    estimate.
    estimate.
    intros worst_room ?.
    estimate.
  lengths n Covered 51715%Z 8204747813%Z.
    gap_above worst (1 - cos (6702433902 * (4 / 5))).
    index_gap; apply (D_floor (-1) 853380389 6702433902 1109939218 8717442233); [whole | ..].
    estimate.
    estimate.
    intros worst_room ?.
    estimate.
  lengths n Covered 8204747814%Z 1000000000000000000%Z.
    gap_above worst (1 - cos (430010946591069243 * (4 / 5))).
    index_gap; apply (D_floor 1 54750694186874936 430010946591069243 158084910090576507 1241595980459895325); [whole | ..].
    estimate.
    estimate.
    intros worst_room ?.
    estimate.
  exfalso; lia.
Qed.
