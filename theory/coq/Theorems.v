(** A proof of each statement, under its own name. The few that join several files stand here. *)

From Interval Require Import Tactic.
From Ropeproof Require Export Decomposition IndexDecoding Irrational Separation Softmax.

Theorem prefixes_are_inputs : Statements.prefixes_are_inputs.
Proof.
  intros m A n cut ?. split; intros x Allowed d ?; specialize (Allowed (d + cut)%Z ltac:(whole)).
  - split; [easy | lia].
  - destruct Allowed as (? & t & Defined). split; [easy|]. exists t. unfold retrieves in *.
    destruct (snd _); [|easy]. destruct Defined as ((e & ? & ?) & Only). split.
    + exists (e - cut)%Z. rewrite Z.sub_add. lia.
    + intros. apply Only; lia.
Qed.

Theorem inputs_exist : Statements.inputs_exist.
Proof.
  intros m A n ? ?. repeat split; intros.
  - exists (pointing 0). split; [apply pointing_valid; whole | now apply index_has_rival].
  - exists (targets (fun _ => 0%Z)). apply targets_proper; intros; whole.
  - eexists. apply (contest_counts m A n) with (e := 0%Z) (k := 1%Z) (d := 1%Z); simpl; whole.
Qed.

Theorem gaps_never_rise : Statements.gaps_never_rise.
Proof.
  intros θ m A n longer **. rewrite !index_worst_eq, !index_best_eq by lia.
  repeat split; auto using retrieval_best_falls, retrieval_worst_falls; apply D_falls; whole.
Qed.

Theorem feasibility : Statements.feasibility.
Proof.
  intros m A n **. cast 2%Z n. split.
  - assert (Gap : 0 < D (1 / 1) (n - 1)) by (apply D_positive, rational_angles_never_tie; lia).
    exists (1 / 1), (ln (n - 1) / D (1 / 1) (n - 1) + 1). apply index_least_beta; [lia.. |].
    intros s ?. apply (enough_beta n s _ _ (D (1 / 1) (n - 1))); try easy; try whole; [|lra].
    intros d ? ?. rewrite (cos_same 0 _ (Z.abs (d - s) * (1 / 1))); [apply D_le; whole|].
    destruct (Z.abs_eq_or_opp (d - s)) as [-> | ->]; push_casts; lra.
  - destruct (arc A); [easy|]. set (θ := ω A / (2 * n)).
    assert (θ * (2 * n) = ω A) by (unfold θ; field; lra). assert (0 < θ) by nra.
    set (own := 1 - cos θ). set (other := cos ((n - 1) * θ) - cos (ω A - (n - 1) * θ)).
    pose proof (Rmax_l (ln (n - 1) / own) (ln (n - 1) / other)).
    pose proof (Rmax_r (ln (n - 1) / own) (ln (n - 1) / other)). set (β := Rmax _ _) in *.
    exists θ, (β + 1). apply retrieval_least_beta; try lia; try nra. split.
    + assert (cos θ < cos 0) by (apply cos_decreasing_1; nra). rewrite cos_0 in *.
      apply (enough_beta n 0%Z _ _ own); try whole; try lra; unfold own; [lra|].
      intros d ? ?. cast 1%Z d. cast d (n - 1)%Z.
      assert (cos (d * θ) <= cos θ) by (apply cos_decr_1; nra). lra.
    + intros (? & _)%arc_of_two e ?. cast 0%Z e. cast e (n - 1)%Z.
      assert (cos (ω A - (n - 1) * θ) < cos ((n - 1) * θ)) by (apply cos_decreasing_1; nra).
      apply (enough_beta n e _ _ other); try whole; try lra; unfold other; [lra|].
      intros d ? ?. cast 0%Z d. cast d (n - 1)%Z.
      assert (cos ((n - 1) * θ) <= cos (e * θ)) by (apply cos_decr_1; nra).
      assert (cos (ω A - d * θ) <= cos (ω A - (n - 1) * θ)) by (apply cos_decr_1; nra). lra.
Qed.

(** * Counterexamples *)

Ltac numerically :=
  unfold ω, Rpower, Rgt; apply Rminus_lt || apply Rminus_le; interval with (i_prec 64).

Theorem an_irrational_angle_can_tie : Statements.an_irrational_angle_can_tie.
Proof.
  red. intros x l. split; [apply pi_is_irrational|]. split.
  - intros d ?. every_place d; now compute.
  - unfold l. rewrite !index_logits. simpl. rewrite Rmult_0_l, Rmult_1_l, cos_0, cos_PI, cos_2PI.
    lra.
Qed.

Theorem retrieval_is_not_symbolic : Statements.retrieval_is_not_symbolic.
Proof.
  red. intros l. unfold l. rewrite !retrieval_logit. unfold wanted_letter. simpl.
  apply Rgt_not_eq. numerically.
Qed.

Theorem index_bound_fails : Statements.index_bound_fails.
Proof.
  intros A ? fails. split; apply Rle_lt_trans with (1 := Rmin_r _ _); rewrite index_best_eq by easy.
  - rewrite (closest_return _ 1 8 6 47)%Z; whole || numerically.
  - rewrite (closest_return _ 1 7 3 22)%Z; whole || numerically.
Qed.

Theorem retrieval_bound_fails : Statements.retrieval_bound_fails.
Proof.
  intros m ? θ printed. unfold printed.
  rewrite retrieval_best_when_slow, retrieval_gap_in_proof_when_slow, retrieval_worst_when_slow;
    try easy; simpl Z.even; unfold θ; repeat split; numerically.
Qed.
