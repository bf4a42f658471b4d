From Ropeproof Require Import Hints Bounds.

Theorem bound :
  let theta := 4 / 5 in
  let m := 16%Z in
  forall A : Z, (1 <= A)%Z ->
  forall n : Z, (2 <= n)%Z ->
  let best := index_best theta m A n in
  (Rmax (floor (n / 2)) (n - 1 - m) + 1) ^ 2 <> 0 /\
  best <= Rmin (1 - cos theta) (2 * PI ^ 2 / (Rmax (floor (n / 2)) (n - 1 - m) + 1) ^ 2).
Proof. (* ropeproof format 1. The rest is untrusted hints. *)
  Ltac bits ::= constr:(268%positive).
  intros theta m A ? n Lengths best.
  subst m theta.
  assert (Covered : (n > 1)%Z) by lia.
  split.
  lengths n Covered 2%Z 17%Z.
    apply Rgt_not_eq.
    destruct (floor_loses (n / 2)) as (part1 & ? & ->).
    rewrite (Rmax_left (n / 2 - part1) (n - 1 - 16)).
    estimate.
    estimate.
  lengths n Covered 18%Z 31%Z.
    apply Rgt_not_eq.
    destruct (floor_loses (n / 2)) as (part1 & ? & ->).
    either (Rmax (n / 2 - part1) (n - 1 - 16)).
    estimate.
    estimate.
  lengths_from n 32%Z.
    apply Rgt_not_eq.
    destruct (floor_loses (n / 2)) as (part1 & ? & ->).
    either (Rmax (n / 2 - part1) (n - 1 - 16)).
    estimate.
    estimate.
  lengths n Covered 2%Z 14%Z.
    gap_below best (1 - cos (1 * (4 / 5))).
    index_gap; apply D_le; whole.
    intros best_room ?.
    destruct (floor_loses (n / 2)) as (part2 & ? & ->).
    rewrite (Rmax_left (n / 2 - part2) (n - 1 - 16)).
    rewrite (Rmin_left (1 - cos (4 / 5)) (2 * PI ^ 2 / (n / 2 - part2 + 1) ^ 2)).
    rewrite (cos_same 0 (1 * (4 / 5)) (4 / 5)) by (left; algebra).
    cancel_to (best_room * (1 * 1)) 1 1.
    estimate.
    estimate.
  lengths n Covered 15%Z 16%Z.
    gap_below best (1 - cos (7 * (4 / 5))).
    index_gap; apply D_le; whole.
    intros best_room ?.
    destruct (floor_loses (n / 2)) as (part2 & ? & ->).
    rewrite (Rmax_left (n / 2 - part2) (n - 1 - 16)).
    either (Rmin (1 - cos (4 / 5)) (2 * PI ^ 2 / (n / 2 - part2 + 1) ^ 2)).
    estimate.
    estimate.
    estimate.
  lengths n Covered 17%Z 68%Z.
    gap_below best (1 - cos (8 * (4 / 5))).
    index_gap; apply D_le; whole.
    intros best_room ?.
    destruct (floor_loses (n / 2)) as (part2 & ? & ->).
    either (Rmax (n / 2 - part2) (n - 1 - 16)).
    rewrite (Rmin_right (1 - cos (4 / 5)) (2 * PI ^ 2 / (n / 2 - part2 + 1) ^ 2)).
    estimate.
    estimate.
    either (Rmin (1 - cos (4 / 5)) (2 * PI ^ 2 / (n - 1 - 16 + 1) ^ 2)).
    estimate.
    estimate.
  lengths n Covered 69%Z 1023%Z.
    gap_below best (1 - cos (2 * PI * 1 / (n + (-16)))).
    index_gap; eapply Rle_trans; [apply (D_ceiling (n + (-16)) 1); whole | right; now push_casts].
    intros best_room ?.
    destruct (floor_loses (n / 2)) as (part2 & ? & ->).
    rewrite (Rmax_right (n / 2 - part2) (n - 1 - 16)).
    rewrite (Rmin_right (1 - cos (4 / 5)) (2 * PI ^ 2 / (n - 1 - 16 + 1) ^ 2)).
    destruct (cos_series (2 * PI * 1 / (n + (-16)))) as (part3 & ? & ->); [estimate|].
    cancel_to (1 * (best_room * n ^ 4 * (3 + (-49152) / n ^ 3 + (-192) / n + 4608 / n ^ 2 + 196608 / n ^ 4) + part3 * (2 * PI ^ 4))) 1 (3 * ((-16) + n) ^ 4).
    estimate.
    cancel_to (1 * (1 * (1 + (-34) / n) + part2 / n * 2)) (n ^ 1) 2.
  lengths_from n 1024%Z.
    gap_below best (1 - cos (2 * PI * 1 / (n + (-16)))).
    index_gap; eapply Rle_trans; [apply (D_ceiling (n + (-16)) 1); whole | right; now push_casts].
    intros best_room ?.
    destruct (floor_loses (n / 2)) as (part2 & ? & ->).
    rewrite (Rmax_right (n / 2 - part2) (n - 1 - 16)).
    rewrite (Rmin_right (1 - cos (4 / 5)) (2 * PI ^ 2 / (n - 1 - 16 + 1) ^ 2)).
    destruct (cos_series (2 * PI * 1 / (n + (-16)))) as (part3 & ? & ->); [estimate|].
    cancel_to (1 * (best_room * n ^ 4 * (3 + (-49152) / n ^ 3 + (-192) / n + 4608 / n ^ 2 + 196608 / n ^ 4) + part3 * (2 * PI ^ 4))) 1 (3 * ((-16) + n) ^ 4).
    estimate.
    cancel_to (1 * (1 * (1 + (-34) / n) + part2 / n * 2)) (n ^ 1) 2.
Qed.
