(** π is irrational, by Hermite's argument. If it were a fraction, the functions below would give
    whole numbers between 0 and 1 at π/2. *)

Set Warnings "-ambiguous-paths".
From Coquelicot Require Import Hierarchy Derive AutoDerive.
From Coq Require Import Reals.
From Ropeproof Require Export Basics.

Fixpoint hermite (k : nat) (x : R) : R :=
  match k with
  | O => sin x
  | S O => sin x - x * cos x
  | S (S j as before) => (2 * INR j + 3) * hermite before x - x * x * hermite j x
  end.

Lemma two_step_induction (P : nat -> Prop) :
  P 0%nat -> P 1%nat -> (forall k, P k -> P (S k) -> P (S (S k))) -> forall k, P k.
Proof. intros ? ? ? k. enough (P k /\ P (S k)) by easy. induction k; intuition. Qed.

Lemma hermite_step k x :
  hermite (S (S k)) x = (2 * INR k + 3) * hermite (S k) x - x * x * hermite k x.
Proof. easy. Qed.

Lemma hermite_slope k x : is_derive (hermite (S k)) x (x * hermite k x).
Proof.
  induction k as [| |k First Second] using two_step_induction.
  1, 2: unfold hermite; auto_derive; [easy | simpl; ring].
  apply (is_derive_ext _ _ _ _ (fun y => eq_sym (hermite_step (S k) y))).
  rewrite hermite_step in *. rewrite S_INR.
  set (f := hermite (S k)) in *. set (g := hermite (S (S k))) in *.
  auto_derive; [repeat split; eexists; eassumption|].
  rewrite (is_derive_unique (fun y : R => f y) _ _ First).
  rewrite (is_derive_unique (fun y : R => g y) _ _ Second). ring.
Qed.

Lemma hermite_at_zero k : hermite k 0 = 0.
Proof.
  induction k as [| |k _ Before] using two_step_induction; [| |rewrite hermite_step, Before; ring];
    simpl; rewrite sin_0; ring.
Qed.

Lemma mean_value (f slope : R -> R) x : (forall y, is_derive f y (slope y)) -> f 0 = 0 -> 0 < x ->
  exists y, 0 < y < x /\ f x = slope y * x.
Proof.
  intros Slope Zero ?. destruct (MVT_cor2 f slope 0 x) as (y & ? & ?); [easy | |exists y; lra].
  intros. apply is_derive_Reals, Slope.
Qed.

Lemma hermite_is_small k : forall x, 0 < x <= 2 -> 0 < hermite k x <= (2 * x) ^ k / INR (fact k).
Proof.
  induction k as [|k IH]; intros x ?.
  - pose proof (SIN_bound x). pose proof PI2_1. pose proof (sin_gt_0 x). simpl. lra.
  - split.
    + destruct (mean_value _ _ x (hermite_slope k) (hermite_at_zero _)) as (y & ? & ->); [easy|].
      specialize (IH y ltac:(lra)). repeat apply Rmult_lt_0_compat; lra.
    + destruct (mean_value (fun y => (2 * y) ^ S k / INR (fact (S k)) - hermite (S k) y)
                  (fun y => 2 * ((2 * y) ^ k / INR (fact k)) - y * hermite k y) x) as (y & ? & ?);
        [| |easy|].
      * intros y. apply (is_derive_minus _ (hermite (S k))); [|apply hermite_slope].
        rewrite fact_simpl, mult_INR. pose proof (INR_fact_neq_0 k). pose proof (not_0_INR (S k)).
        auto_derive; [easy|]. fold (INR (S k)). field. auto.
      * rewrite hermite_at_zero. simpl pow. lra.
      * specialize (IH y ltac:(lra)).
        assert (0 <= 2 * ((2 * y) ^ k / INR (fact k)) - y * hermite k y) by nra.
        nra.
Qed.

Theorem pi_is_irrational : irrational PI.
Proof.
  intros a b Divisor Fraction. set (B := (4 * b * b)%Z). cast 1%Z B.
  assert (Square : B * (PI / 2 * (PI / 2)) = a * a).
  { unfold B. rewrite Fraction. push_casts. field. now apply not_0_IZR. }
  assert (Whole : forall k, exists z : Z, B ^ k * hermite k (PI / 2) = z).
  { induction k as [| |k (y & Y) (z & Z)] using two_step_induction.
    - exists 1%Z. simpl. rewrite sin_PI2. ring.
    - exists B. simpl pow. simpl hermite. rewrite sin_PI2, cos_PI2. ring.
    - exists ((2 * Z.of_nat k + 3) * B * z - a * a * B * y)%Z. clearbody B.
      rewrite hermite_step. push_casts. rewrite <- Y, <- Z, <- Square, <- INR_IZR_INZ. simpl pow.
      ring. }
  destruct (cv_speed_pow_fact (B * PI) 1 Rlt_0_1) as (k & Small). specialize (Small k (le_n k)).
  destruct (Whole k) as (z & ?). pose proof PI_RGT_0. pose proof PI_4.
  pose proof (hermite_is_small k (PI / 2) ltac:(lra)) as Bounds.
  replace (2 * (PI / 2)) with PI in Bounds by lra.
  unfold R_dist in Small. rewrite Rpow_mult_distr in Small. pose proof (pow_lt B k ltac:(lra)).
  enough (0 < z < 1)%Z by lia. split; apply lt_IZR; try split_Rabs; nra.
Qed.

Theorem rational_angles_never_tie : Statements.rational_angles_never_tie.
Proof.
  intros a b n ? Divisor%not_0_IZR t ? (k & Turn).
  assert (Product : t * a = PI * (2 * k * b))
    by (replace (t * a) with (t * (a / b) * b) by (now field); nra).
  assert (Nonzero : 2 * k * b <> 0).
  { intros Zero. rewrite Zero, Rmult_0_r, <- mult_IZR in Product. apply eq_IZR in Product. lia. }
  apply (pi_is_irrational (t * a) (2 * k * b))%Z; [intros Zero%(f_equal IZR)|]; push_casts; [easy|].
  rewrite Product. field. split; [easy | nra].
Qed.
