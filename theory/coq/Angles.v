(** Cosines and turns. *)

From Ropeproof Require Export Basics.

Lemma cos_turns x (k : Z) : cos (x - 2 * PI * k) = cos x.
Proof.
  destruct (Z_le_gt_dec 0 k).
  - rewrite <- (cos_period _ (Z.to_nat k)), INR_IZR_INZ, Z2Nat.id by lia. f_equal. ring.
  - rewrite <- (cos_period x (Z.to_nat (- k))), INR_IZR_INZ, Z2Nat.id, opp_IZR by lia.
    f_equal. ring.
Qed.

Lemma cos_same (k : Z) x y : x = 2 * PI * k + y \/ x = 2 * PI * k - y -> cos x = cos y.
Proof. intros [-> | ->]; rewrite <- (cos_turns _ k); [|rewrite <- cos_neg]; f_equal; ring. Qed.

Lemma cos_abs x : cos (Rabs x) = cos x.
Proof. unfold Rabs. destruct Rcase_abs; auto using cos_neg. Qed.

Lemma cos_at_most_one x : cos x <= 1.
Proof. apply COS_bound. Qed.

(** y is at least a from a whole turn. *)
Lemma cos_far a y : 0 <= a <= y -> y <= 2 * PI - a -> cos y <= cos a.
Proof.
  intros. destruct (Rle_dec y PI); [|rewrite (cos_same 1 y (2 * PI - y)) by lra];
    apply cos_decr_1; lra.
Qed.

Lemma cos_farther a y : 0 <= a < y -> y < 2 * PI - a -> cos y < cos a.
Proof.
  intros. destruct (Rle_dec y PI); [|rewrite (cos_same 1 y (2 * PI - y)) by lra];
    apply cos_decreasing_1; lra.
Qed.

Definition steps (step x : R) : Z := up (x / step - 1 / 2).

Lemma nearest_multiple step x : 0 < step -> - step / 2 <= x - step * steps step x <= step / 2.
Proof.
  intros. unfold steps. destruct (archimed (x / step - 1 / 2)).
  assert (x = step * (x / step)) by (field; lra). nra.
Qed.

Lemma nearest_turn x : exists k : Z, 0 <= Rabs (x - 2 * PI * k) <= PI.
Proof.
  pose proof PI_RGT_0. pose proof (nearest_multiple (2 * PI) x).
  exists (steps (2 * PI) x). split; [apply Rabs_pos | apply Rabs_le; lra].
Qed.

(** An angle that stays δ from every whole turn. *)
Lemma cos_away δ x : 0 <= δ -> (forall k : Z, δ <= Rabs (x - 2 * PI * k)) -> cos x <= cos δ.
Proof.
  intros ? Away. destruct (nearest_turn x) as (k & ?). specialize (Away k).
  rewrite <- (cos_turns x k), <- cos_abs. apply cos_decr_1; lra.
Qed.

Lemma cos_whole_turn x : whole_turn x -> cos x = 1.
Proof. intros (k & ->). rewrite <- cos_0. apply (cos_same k). lra. Qed.

Lemma cos_below_one x : ~ whole_turn x -> cos x < 1.
Proof.
  intros Part. destruct (nearest_turn x) as (k & ?). pose proof PI_RGT_0.
  assert (0 < Rabs (x - 2 * PI * k)).
  { apply Rabs_pos_lt. contradict Part. exists k. lra. }
  rewrite <- (cos_turns x k), <- cos_abs, <- cos_0. apply cos_decreasing_1; lra.
Qed.

Lemma sin_abs_le x : Rabs (sin x) <= Rabs x.
Proof.
  assert (Positive : forall y, 0 < y -> Rabs (sin y) <= y).
  { intros y ?. pose proof (sin_lt_x y). pose proof (SIN_bound y). pose proof PI2_1.
    apply Rabs_le. destruct (Rle_dec y 1); [pose proof (sin_ge_0 y)|]; lra. }
  destruct (Rtotal_order x 0) as [|[->|]].
  - rewrite <- Rabs_Ropp, <- sin_neg, (Rabs_left x) by easy. apply Positive. lra.
  - rewrite sin_0. lra.
  - rewrite (Rabs_right x) by lra. now apply Positive.
Qed.

Lemma cos_moves_slowly x y : Rabs (cos x - cos y) <= Rabs (x - y).
Proof.
  rewrite form2, !Rabs_mult. pose proof (sin_abs_le ((x - y) / 2)) as Half.
  assert (Rabs (sin ((x + y) / 2)) <= 1) by apply Rabs_le, SIN_bound.
  replace (x - y) with (2 * ((x - y) / 2)) at 2 by field.
  rewrite Rabs_mult, (Rabs_left (-2)), (Rabs_right 2) by lra.
  pose proof (Rabs_pos (sin ((x - y) / 2))). nra.
Qed.

Lemma drop_le_square x : 1 - cos x <= x ^ 2 / 2.
Proof.
  replace x with (2 * (x / 2)) at 1 by field. rewrite cos_2a_sin.
  pose proof (Rsqr_le_abs_1 _ _ (sin_abs_le (x / 2))). unfold Rsqr in *. lra.
Qed.

(** What is needed of ω = 2π/A. *)
Lemma arc (A : Z) : (1 <= A)%Z -> 0 < ω A <= 2 * PI /\ A * ω A = 2 * PI.
Proof.
  intros. cast 1%Z A. pose proof PI_RGT_0.
  assert (A * ω A = 2 * PI) by (unfold ω; field; lra). nra.
Qed.

Lemma arc_of_two (A : Z) : (2 <= A)%Z -> 0 < ω A <= PI /\ A * ω A = 2 * PI.
Proof. intros. cast 2%Z A. destruct (arc A); [lia | nra]. Qed.

Lemma rope_of_turned θ a b d : rope θ (ρ (- a) v) (ρ (- b) v) d = cos (b - a + d * θ).
Proof.
  unfold rope, ρ, v. simpl. rewrite cos_plus, cos_minus, sin_minus, !cos_neg, !sin_neg. ring.
Qed.
