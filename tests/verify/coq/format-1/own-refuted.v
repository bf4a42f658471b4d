From Ropeproof Require Import Hints Bounds.

Theorem bound :
  let theta := 4 / 5 in
  let angles : list R := [theta] in
  let tokens := [
    Token [sin theta; cos theta] [0; 1] (Offset 1);
    Token [sin theta; cos theta] [0; 1] (Offset 1)] in
  let n := 10%Z in
  let worst := own_worst angles tokens n in
  ~ (worst >= 1 / 100).
Proof. (* ropeproof format 1. The rest is untrusted hints. *)
  Ltac bits ::= constr:(154%positive).
  intros theta angles tokens n worst.
  subst theta.
  assert (Lengths : n = 10%Z) by easy; clearbody n.
  assert (Covered : (n > 1)%Z) by lia.
  lengths n Covered 10%Z 10%Z.
    contrary.
    gap_below worst (0 * (cos (1 * (4 / 5)) * sin (4 / 5) - sin (1 * (4 / 5)) * cos (4 / 5)) + 1 * (sin (1 * (4 / 5)) * sin (4 / 5) + cos (1 * (4 / 5)) * cos (4 / 5)) + 0 - (0 * (cos (9 * (4 / 5)) * sin (4 / 5) - sin (9 * (4 / 5)) * cos (4 / 5)) + 1 * (sin (9 * (4 / 5)) * sin (4 / 5) + cos (9 * (4 / 5)) * cos (4 / 5)) + 0)).
    own_ceiling (own_worst_ceiling angles tokens 0 0 0 1 9 10).
    intros worst_room ?.
    estimate.
  exfalso; lia.
Qed.
