(** Lemma F.1. Softmax weights tend to the hard ones, and there are finitely many inputs. *)

From Ropeproof Require Export Attention.

Definition for_large (P : R -> Prop) : Prop := exists β0, forall β, β0 <= β -> P β.

Lemma large_implies (P Q : R -> Prop) : for_large P -> (forall β, P β -> Q β) -> for_large Q.
Proof. intros (β0 & ?) ?. exists β0. auto. Qed.

Lemma large_for_all {T} (l : list T) (P : T -> R -> Prop) :
  (forall t, In t l -> for_large (P t)) -> for_large (fun β => forall t, In t l -> P t β).
Proof.
  induction l as [|first l IH]; intros Each; [now exists 0|].
  destruct (Each first) as (a & First), IH as (b & Rest); auto with datatypes.
  exists (Rmax a b). intros β ? t [<-|]; [apply First | apply Rest; [|easy]];
    eauto using Rle_trans, Rmax_l, Rmax_r.
Qed.

Lemma large_within n (P : Z -> R -> Prop) :
  (forall d, within n d -> for_large (P d)) -> for_large (fun β => forall d, within n d -> P d β).
Proof.
  intros Each. eapply large_implies.
  - apply (large_for_all (seq 0 (Z.to_nat n)) (fun d => P (Z.of_nat d))).
    intros d ?%in_seq. apply Each. whole.
  - intros β All d ?. rewrite <- (Z2Nat.id d) by whole. apply All, in_seq. whole.
Qed.

Lemma large_for_inputs {token} (Σ : list token) n : forall P : input token -> R -> Prop,
  (forall x y β, (forall d, within n d -> x d = y d) -> P x β -> P y β) ->
  (forall x, for_large (P x)) ->
  for_large (fun β => forall x, (forall d, within n d -> In (x d) Σ) -> P x β).
Proof.
  induction n using length_induction; intros P Local Each.
  - destruct (classic (inhabited (input token))) as [[x]|None].
    + apply large_implies with (1 := Each x). intros β ? y _.
      apply (Local x); [intros; whole | easy].
    + exists 0. intros ? _ x. now destruct None.
  - set (put t (x : input token) d := if Z.eq_dec d n then t else x d). eapply large_implies.
    + apply (large_for_all Σ). intros t _. apply (IHn (fun x => P (put t x))); [|easy].
      intros x y β Same. apply Local. intros d ?. unfold put.
      split_equalities; [easy | apply Same; whole].
    + intros β All x Over. apply (Local (put (x n) x)).
      * intros d _. unfold put. split_equalities; congruence.
      * apply All; intros; apply Over; whole.
Qed.

Section OneInput.
  Variables (n : Z) (l : Z -> R).
  Hypothesis Some : (1 <= n)%Z.

  Lemma strengths_converge top η : within n top -> (forall d, within n d -> l d <= l top) ->
    0 < η ->
    for_large (fun β => forall d, within n d ->
      strength Hard n l d <= exp (β * (l d - l top)) <= strength Hard n l d + η).
  Proof.
    intros Inside Top ?. apply large_within. intros d Here. simpl. destruct (Top d Here) as [|Tie].
    - rewrite indicator_false by (intros Greatest; specialize (Greatest top Inside); lra).
      exists (ln η / (l d - l top)). intros β ?. split; [left; apply exp_pos|].
      rewrite Rplus_0_l, <- (exp_ln η) by easy. apply exp_le.
      assert (ln η / (l d - l top) * (l d - l top) = ln η) by (field; lra). nra.
    - exists 0. intros β _. rewrite Tie, indicator_true, Rminus_diag_eq, Rmult_0_r, exp_0 by easy.
      lra.
  Qed.

  Lemma close_ratios s h S H η slack : 0 <= h <= 1 -> 1 <= H -> h <= s <= h + η -> η <= slack ->
    H <= S <= H + slack -> Rabs (s / S - h / H) <= slack.
  Proof.
    intros. assert (s / S * S = s /\ h / H * H = h) as (? & ?) by (split; field; lra).
    set (soft := s / S) in *. set (hard := h / H) in *. assert (0 <= hard <= 1) by (split; nra).
    assert (- slack <= (soft - hard) * S <= slack) by (split; nra). apply Rabs_le. split; nra.
  Qed.

  Lemma weights_converge ε : 0 < ε -> for_large (fun β => forall d, within n d ->
    Rabs (weight (Softmax β) n l d - weight Hard n l d) <= ε).
  Proof.
    intros. cast 1%Z n. destruct (top_position n l Some) as (top & Inside & Top).
    assert (Share : n * (ε / n) = ε) by (field; lra). assert (0 < ε / n) by nra.
    apply large_implies with (1 := strengths_converge top (ε / n) Inside Top ltac:(easy)).
    intros β Close d Here. set (s d := exp (β * (l d - l top))) in *.
    assert (1 <= total n (strength Hard n l)).
    { rewrite <- (indicator_true _ Top).
      apply (total_ge_one n (strength Hard n l)); auto using strength_nonneg. }
    assert (total n (strength Hard n l) <= total n s <= total n (strength Hard n l) + ε).
    { rewrite <- Share, <- total_constant, <- total_plus by lia. split; apply total_le, Close. }
    replace (weight (Softmax β) n l d) with (s d / total n s).
    - apply close_ratios with (ε / n); try easy; [apply indicator_range | now apply Close | nra].
    - assert (Scaled : forall d, strength (Softmax β) n l d = exp (β * l top) * s d).
      { intros. unfold s. rewrite <- exp_plus. simpl. f_equal. ring. }
      unfold weight. rewrite Scaled, (total_ext n _ _ (fun d _ => Scaled d)), total_scaled.
      pose proof (exp_pos (β * l top)). field. lra.
  Qed.

  Lemma averages_converge value δ : 0 < δ -> for_large (fun β =>
    Rabs (total n (fun d => weight (Softmax β) n l d * value d)
          - total n (fun d => weight Hard n l d * value d)) < δ).
  Proof.
    intros. set (size := total n (fun d => Rabs (value d))).
    assert (0 <= size) by (apply total_nonneg; intros; apply Rabs_pos).
    set (ε := δ / (size + 1)). assert (ε * (size + 1) = δ) by (unfold ε; field; lra).
    assert (Small : 0 < ε) by nra. apply large_implies with (1 := weights_converge ε Small).
    intros β Close. set (soft := total _ _). set (hard := total _ _).
    enough (soft <= hard + ε * size /\ hard <= soft + ε * size) by (split_Rabs; lra).
    unfold soft, hard, size. rewrite <- total_scaled, <- !total_plus.
    split; apply total_le; intros d Near%Close; revert Near; try split_Rabs; nra.
  Qed.
End OneInput.

Lemma attended_ext {token} mode f n (x y : input token) value :
  (forall d, within n d -> x d = y d) -> attended mode f n x value = attended mode f n y value.
Proof.
  intros Same. apply total_ext. intros d ?. rewrite Same by easy. f_equal.
  apply weight_ext; [|easy]. intros e ?. unfold logits. now rewrite !Same by whole.
Qed.

Theorem softmax_suffices : Statements.softmax_suffices.
Proof.
  intros token Σ f dimension n0 value F Continuous output.
  set (survives n t u x β :=
    output Hard n x u < output Hard n x t -> output (Softmax β) n x u < output (Softmax β) n x t).
  assert (Converges : forall n x t ε, (1 <= n)%Z -> 0 < ε ->
    for_large (fun β => Rabs (output (Softmax β) n x t - output Hard n x t) < ε)).
  { intros n x t ε Some Small.
    destruct (Continuous (x 0%Z) (fun i => attended Hard (f n) n x (value i)) t ε Small)
      as (δ & ? & Close).
    eapply large_implies; [|intros β; apply Close].
    apply large_within. intros. now apply averages_converge. }
  assert (One : forall n t u x, (1 <= n)%Z -> for_large (survives n t u x)).
  { intros n t u x ?. destruct (Rlt_dec (output Hard n x u) (output Hard n x t)); [|now exists 0].
    set (ε := (output Hard n x t - output Hard n x u) / 2). eapply large_implies.
    - apply (large_for_all [t; u]). intros c _. apply (Converges n x c ε); [easy | unfold ε; lra].
    - intros β Close _. pose proof (Close t ltac:(simpl; auto)).
      pose proof (Close u ltac:(simpl; auto)).
      unfold ε in *. split_Rabs; lra. }
  assert (Local : forall mode n x y, (1 <= n)%Z -> (forall d, within n d -> x d = y d) ->
                  output mode n x = output mode n y).
  { intros mode n x y ? Same. unfold output. rewrite Same by whole. f_equal.
    apply FunctionalExtensionality.functional_extensionality. auto using attended_ext. }
  enough (for_large (fun β => forall k, within n0 k -> forall t, In t Σ -> forall u, In u Σ ->
    forall x, (forall d, within (k + 1) d -> In (x d) Σ) ->
      survives (k + 1)%Z t u x β)) as (β0 & All).
  { exists β0. intros β n x t u Large ?. replace n with (n - 1 + 1)%Z by lia.
    intros. apply All; easy || whole. }
  apply large_within. intros k ?. do 2 (apply large_for_all; intros ? _).
  apply large_for_inputs; [|intros; apply One; whole].
  intros x y β ?. unfold survives. now rewrite !(Local _ _ x y) by (easy || whole).
Qed.
