(** Weights, shares and odds, for any head. *)

From Ropeproof Require Export Basics.

Section Weights.
  Variables (n : Z) (l : Z -> R).
  Hypothesis Some : (1 <= n)%Z.

  Lemma strength_nonneg mode d : 0 <= strength mode n l d.
  Proof. destruct mode; [apply indicator_range | left; apply exp_pos]. Qed.

  Lemma top_position : exists top, within n top /\ forall d, within n d -> l d <= l top.
  Proof. apply (argmax n _ _ 0%Z); [whole | easy]. Qed.

  Lemma strengths_positive mode : 0 < total n (strength mode n l).
  Proof.
    destruct top_position as (top & ? & ?).
    apply Rlt_le_trans with (strength mode n l top);
      [|apply total_ge_one; auto using strength_nonneg].
    destruct mode; simpl; [rewrite indicator_true by easy; lra | apply exp_pos].
  Qed.

  Lemma weight_nonneg mode d : 0 <= weight mode n l d.
  Proof.
    apply Rmult_le_pos; [apply strength_nonneg | left; apply Rinv_0_lt_compat, strengths_positive].
  Qed.

  Lemma weights_total mode : total n (weight mode n l) = 1.
  Proof.
    pose proof (strengths_positive mode). set (all := total n (strength _ _ _)) in *.
    rewrite (total_ext _ _ (fun d => / all * strength mode n l d)), total_scaled.
    - change (/ all * all = 1). field. lra.
    - intros. apply Rmult_comm.
  Qed.

  Lemma two_weights mode d e :
    within n d -> within n e -> d <> e -> weight mode n l d + weight mode n l e <= 1.
  Proof. rewrite <- (weights_total mode). apply total_ge_two. intros. apply weight_nonneg. Qed.

  Lemma equal_weights mode d e : l d = l e -> weight mode n l d = weight mode n l e.
  Proof. intros Same. unfold weight. f_equal. unfold strength. now rewrite Same. Qed.

  Lemma hard_weight_zero d e : within n e -> l d < l e -> weight Hard n l d = 0.
  Proof.
    intros Inside ?. unfold weight. cbn [strength]. rewrite indicator_false; [apply Rmult_0_l|].
    intros Top. specialize (Top e Inside). lra.
  Qed.

  Lemma hard_weight_le d e : within n e -> l d <= l e -> weight Hard n l d <= weight Hard n l e.
  Proof.
    intros ? [|]; [rewrite (hard_weight_zero d e); auto using weight_nonneg|].
    right. now apply equal_weights.
  Qed.

  Lemma soft_weight_positive β d : 0 < weight (Softmax β) n l d.
  Proof. apply Rdiv_lt_0_compat; [apply exp_pos | apply strengths_positive]. Qed.

  Lemma soft_weights β e rivals :
    total n (fun d => weight (Softmax β) n l d * indicator (rivals d)) =
    weight (Softmax β) n l e * odds β n rivals (fun d => l e - l d).
  Proof.
    unfold odds. rewrite <- total_scaled. apply total_ext. intros d _. unfold weight.
    cbn [strength].
    replace (β * l d) with (β * l e + - β * (l e - l d)) by ring. rewrite exp_plus.
    unfold Rdiv. ring.
  Qed.

  Lemma weight_by_odds β e : within n e ->
    weight (Softmax β) n l e * (1 + odds β n (fun d => d <> e) (fun d => l e - l d)) = 1.
  Proof.
    intros. rewrite Rmult_plus_distr_l, Rmult_1_r, <- soft_weights.
    rewrite <- (weights_total (Softmax β)), (total_without n (weight _ _ _) e) by easy.
    f_equal. apply total_ext. intros. ring.
  Qed.
End Weights.

Lemma weight_ext mode n l l' d : (forall e, within n e -> l e = l' e) -> within n d ->
  weight mode n l d = weight mode n l' d.
Proof.
  intros Same ?.
  assert (forall d, within n d -> strength mode n l d = strength mode n l' d).
  { intros e ?. destruct mode; simpl; [|now rewrite Same].
    apply Rle_antisym; apply indicator_le; intros Top i ?; [rewrite <- !Same | rewrite !Same]; auto.
    }
  unfold weight. f_equal; auto using total_ext.
Qed.

Section Shares.
  Context {token : Type} (logit : logit_function token) (n : Z) (x : input token).
  Hypothesis Some : (1 <= n)%Z.
  Let l := logits logit x.

  Lemma term_nonneg mode t d : 0 <= weight mode n l d * indicator (x d = t).
  Proof. apply Rmult_le_pos; [now apply weight_nonneg | apply indicator_range]. Qed.

  Lemma share_nonneg mode t : 0 <= share mode logit n x t.
  Proof. apply total_nonneg. intros. apply term_nonneg. Qed.

  Lemma share_ge mode d : within n d -> weight mode n l d <= share mode logit n x (x d).
  Proof.
    intros Inside. eapply Rle_trans;
      [|apply total_ge_one with (2 := Inside); intros; apply term_nonneg].
    cbv beta. rewrite indicator_true by easy. fold l. lra.
  Qed.

  Lemma two_shares mode t u : t <> u -> share mode logit n x t + share mode logit n x u <= 1.
  Proof.
    intros. unfold share, attended. rewrite <- total_plus, <- (weights_total n l Some mode).
    apply total_le. intros d _. fold l. pose proof (weight_nonneg n l Some mode d).
    split_indicators; congruence || lra.
  Qed.

  Lemma share_of_one mode t e : within n e -> (forall d, within n d -> x d = t <-> d = e) ->
    share mode logit n x t = weight mode n l e.
  Proof.
    intros ? Only. unfold share, attended. rewrite (total_single _ _ e); [|easy|].
    - rewrite indicator_true by now apply Only. apply Rmult_1_r.
    - intros. rewrite indicator_false by now rewrite Only. ring.
  Qed.

  Lemma share_zero mode t : (forall d, within n d -> x d = t -> weight mode n l d = 0) ->
    share mode logit n x t = 0.
  Proof. intros Zero. apply total_zero. intros. fold l.
    split_indicators; rewrite ?Zero by easy; ring. Qed.

  Lemma share_all mode t : (forall d, within n d -> x d <> t -> weight mode n l d = 0) ->
    share mode logit n x t = 1.
  Proof.
    intros Zero. rewrite <- (weights_total n l Some mode). apply total_ext. intros. fold l.
    split_indicators; [|rewrite Zero by easy]; ring.
  Qed.

  Lemma share_by_odds β e u : share (Softmax β) logit n x u =
    weight (Softmax β) n l e * odds β n (fun d => x d = u) (fun d => l e - l d).
  Proof. apply soft_weights. Qed.
End Shares.

(** * Odds *)

Lemma exp_le x y : x <= y -> exp x <= exp y.
Proof. intros [| ->]; [left; now apply exp_increasing | lra]. Qed.

Lemma odds_term_nonneg P y : 0 <= indicator P * exp y.
Proof. apply Rmult_le_pos; [apply indicator_range | left; apply exp_pos]. Qed.

Lemma odds_ext β n (rivals rivals' : Z -> Prop) gap gap' :
  (forall d, within n d -> rivals d <-> rivals' d) ->
  (forall d, within n d -> rivals' d -> gap d = gap' d) ->
    odds β n rivals gap = odds β n rivals' gap'.
Proof.
  intros Same Gap. apply total_ext. intros d Inside. specialize (Same d Inside).
  split_indicators; try tauto; [rewrite Gap by easy|]; ring.
Qed.

(** More rivals, with smaller gaps. *)
Lemma odds_le β k n (rivals more : Z -> Prop) gap gap' : 0 <= β -> (0 <= k <= n)%Z ->
  (forall d, within k d -> rivals d -> more d /\ gap' d <= gap d) ->
  odds β k rivals gap <= odds β n more gap'.
Proof.
  intros ? ? Stronger. apply Rle_trans with (odds β k more gap').
  - apply total_le. intros d Inside. destruct (classic (rivals d)) as [Rival|].
    + destruct (Stronger d Inside Rival). rewrite !indicator_true, !Rmult_1_l by easy. apply exp_le.
      nra.
    + rewrite indicator_false, Rmult_0_l by easy. apply odds_term_nonneg.
  - apply total_longer; [intros; apply odds_term_nonneg | easy].
Qed.

Lemma odds_need_positive_beta β n (rivals : Z -> Prop) gap d :
  odds β n rivals gap < 1 -> within n d -> rivals d -> 0 <= gap d -> 0 < β.
Proof.
  intros Below Inside ? ?. apply Rnot_le_lt. intros ?. apply (Rlt_not_le _ _ Below).
  eapply Rle_trans; [|apply total_ge_one with (2 := Inside); intros; apply odds_term_nonneg].
  cbv beta. rewrite indicator_true, Rmult_1_l, <- exp_0 by easy. apply exp_le. nra.
Qed.

Lemma equal_odds β (n e : Z) g : (2 <= n)%Z -> within n e -> 0 < g ->
  odds β n (fun d => d <> e) (fun _ => g) < 1 <-> β > ln (n - 1) / g.
Proof.
  intros ? Inside ?. cast 2%Z n.
  pose proof (total_without n (fun _ => exp (- β * g)) e Inside) as All.
  rewrite total_constant in All by lia.
  replace (odds _ _ _ _) with (exp (ln (n - 1) + - β * g))
    by (rewrite exp_plus, exp_ln by lra; unfold odds; lra).
  rewrite <- exp_0 at 2. assert (ln (n - 1) / g * g = ln (n - 1)) by (field; lra).
  split; [intros ?%exp_lt_inv | intros; apply exp_increasing]; nra.
Qed.

Theorem enough_beta : Statements.enough_beta.
Proof.
  intros n e rivals gap g β ? ? ? ? ? Large.
  apply (equal_odds β n e g) in Large; [|easy..]. apply Rle_lt_trans with (2 := Large).
  apply odds_le; [left | lia | intros; split; [congruence | auto]].
  apply (odds_need_positive_beta _ _ _ _ (if Z.eq_dec e 0 then 1 else 0)%Z Large);
    split_equalities; whole || lra.
Qed.

Theorem odds_fall_through_one : Statements.odds_fall_through_one.
Proof.
  intros n rivals gap root β Positive One.
  assert (Falls : forall b c d, b <= c -> within n d ->
    indicator (rivals d) * exp (- c * gap d) <= indicator (rivals d) * exp (- b * gap d)).
  { intros b c d ? Inside. split_indicators; [|lra]. rewrite !Rmult_1_l. apply exp_le.
    specialize (Positive d Inside ltac:(easy)). nra. }
  rewrite <- One. split.
  - intros Below. apply Rnot_le_lt. intros ?. apply (Rlt_not_le _ _ Below), total_le. auto.
  - intros ?. assert (exists d, within n d /\ rivals d) as (d & Inside & Rival).
    { apply NNPP. intros None. unfold odds in One. rewrite total_zero in One; [lra|].
      intros. rewrite indicator_false by eauto. ring. }
    unfold odds. rewrite (total_without _ _ d Inside),
      (total_without _ (fun d => _ * exp (- root * _)) d Inside).
    apply Rplus_lt_le_compat.
    + rewrite indicator_true, !Rmult_1_l by easy. apply exp_increasing.
      specialize (Positive d Inside Rival). nra.
    + apply total_le. intros.
      apply Rmult_le_compat_l; [apply indicator_range | apply Falls; easy || lra].
Qed.
