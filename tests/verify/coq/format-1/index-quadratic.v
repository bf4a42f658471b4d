From Ropeproof Require Import Hints Bounds.

Theorem bound :
  let theta := 2 * PI * sqrt 2 in
  let m := 16%Z in
  forall A : Z, (1 <= A)%Z ->
  forall n : Z, (2 <= n)%Z ->
  let worst := index_worst theta m A n in
  n ^ 2 <> 0 /\
  worst >= 1 / n ^ 2.
Proof. (* ropeproof format 1. The rest is untrusted hints. *)
  Ltac bits ::= constr:(274%positive).
  intros theta m A ? n Lengths worst.
  subst m theta.
  assert (Covered : (n > 1)%Z) by lia.
  split.
  lengths_from n 2%Z.
    apply Rgt_not_eq.
    estimate.
  lengths_from n 2%Z.
    gap_above worst (1 - cos (2 * PI / (n * sqrt 8 + 1))).
    index_gap; apply (D_floor_quadratic 1 0 (-2) 8 2 n); [whole | whole | with_root 2].
    intros worst_room ?.
    destruct (cos_series (2 * PI / (n * sqrt 8 + 1))) as (part2 & ? & ->); [estimate|].
    cancel_to (1 * (1 * ((-3) / n ^ 4 + (-3) * sqrt 8 ^ 4 + (-18) / n ^ 2 * sqrt 8 ^ 2 + (-12) * sqrt 8 / n ^ 3 + (-12) / n * sqrt 8 ^ 3 + 6 * PI ^ 2 / n ^ 2 + 6 * PI ^ 2 * sqrt 8 ^ 2 + 12 * sqrt 8 * PI ^ 2 / n) + worst_room * n ^ 2 * (3 / n ^ 4 + 3 * sqrt 8 ^ 4 + 12 * sqrt 8 / n ^ 3 + 12 / n * sqrt 8 ^ 3 + 18 / n ^ 2 * sqrt 8 ^ 2) + part2 / n ^ 2 * ((-2) * PI ^ 4))) (n ^ 4) (3 * n ^ 2 * (1 + n * sqrt 8) ^ 4).
Qed.
