(** When the Index head computes Index: with hard attention, and with softmax. *)

From Ropeproof Require Export Attention IndexGaps.

Section OneInput.
  Variables (θ : R) (m A n : Z) (x : input symbol).
  Let s := offset (x 0%Z).
  Let l := logits (logit (index_head θ)) x.
  Hypotheses (Some : (1 <= n)%Z) (Valid : valid m A n x).

  Let Inside : within n s.
  Proof. now apply (offset_of_valid m A). Qed.

  (** An integer needs half of the attention on its target, and a letter a quarter. *)
  Lemma decodes_by_share mode :
    (if Z.eq_dec s 0 then 1 / 4 else 1 / 2) < share mode (logit (index_head θ)) n x (x s) ->
    decodes (index_task m A) (index_head θ) mode n x.
  Proof.
    intros Enough t u -> _. unfold index, score. rewrite Z.add_0_l. fold s.
    cbn [gain residual index_head]. set (on := share _ _ _ _) in *.
    pose proof (two_shares _ n x Some mode (x s) u : _ -> on (x s) + on u <= 1) as Two.
    assert (Query : match x 0%Z with Letter _ => s = 0%Z | Integer _ => s <> 0%Z end).
    { destruct (Valid 0%Z) as (Symbol & _); [whole|]. unfold s. destruct (x 0%Z); simpl in *; lia. }
    destruct (Z.eq_dec s 0) as [Zero|]; [rewrite Zero in *|]; destruct (x 0%Z) eqn:?; try easy.
    - intros. specialize (Two ltac:(congruence)). destruct u; split_indicators; congruence || lra.
    - destruct (x s), u; intros; try specialize (Two ltac:(congruence));
        split_indicators; congruence || lra.
  Qed.

  Lemma decodes_by_weight mode : (if Z.eq_dec s 0 then 1 / 4 else 1 / 2) < weight mode n l s ->
    decodes (index_task m A) (index_head θ) mode n x.
  Proof. intros Enough. apply decodes_by_share, Rlt_le_trans with (1 := Enough). now apply share_ge.
    Qed.

  Lemma untied_weight K d : untied θ K -> (0 < Z.abs (d - s) < K)%Z -> weight Hard n l d = 0.
  Proof.
    intros Untied ?. apply (hard_weight_zero _ _ _ s Inside). unfold l, s in *.
    rewrite target_logit, index_logits. apply cos_below_one, Untied. lia.
  Qed.

  Lemma decodes_untied K : untied θ K -> (Z.max s (n - 1 - s) < K)%Z ->
    decodes (index_task m A) (index_head θ) Hard n x.
  Proof.
    intros. apply decodes_by_share. rewrite share_all; [split_equalities; lra | easy |].
    intros d ? ?. assert (d <> s) by congruence. apply (untied_weight K); [easy | whole].
  Qed.

  Lemma letter_survives_one_tie : (2 <= n)%Z -> s = 0%Z -> untied θ (n - 1) ->
    decodes (index_task m A) (index_head θ) Hard n x.
  Proof.
    intros ? Zero ?. apply decodes_by_weight. split_equalities; [|easy].
    pose proof (weights_total n l Some Hard) as All.
    rewrite (total_pair _ _ s (n - 1)), total_zero in All; try whole.
    - enough (weight Hard n l (n - 1) <= weight Hard n l s) by lra.
      apply hard_weight_le; [easy..|]. unfold l, s. rewrite target_logit.
      apply index_logit_at_most_one.
    - intros d ?. split_indicators; try ring.
      rewrite (untied_weight (n - 1)); [ring | easy | whole].
  Qed.
End OneInput.

Theorem index_decodes : Statements.index_decodes.
Proof.
  intros θ m A n Some ? x Valid. pose proof (offset_of_valid _ _ _ _ Some Valid).
  apply decodes_untied with n; auto. whole.
Qed.

Theorem index_survives_one_tie : Statements.index_survives_one_tie.
Proof.
  intros θ m A n ? ? x Valid. pose proof (offset_of_valid m A n x ltac:(lia) Valid).
  destruct (Z.eq_dec (offset (x 0%Z)) 0).
  - apply letter_survives_one_tie; auto; lia.
  - apply decodes_untied with (n - 1)%Z; auto; whole.
Qed.

Theorem unique_maximum : Statements.unique_maximum.
Proof.
  intros θ m A n ? Some one_greatest. split.
  - intros Unique t ? Turn%cos_whole_turn.
    destruct (Unique (pointing 0)) as (s & ? & Top); [apply pointing_valid; whole|].
    pose proof (index_logit_at_most_one θ (pointing 0) s).
    specialize (Top (if Z.eq_dec s 0 then t else 0%Z)). revert Top.
    set (top := logits _ _ s) in *. rewrite index_logits, pointing_offset, Z.sub_0_r.
    split_equalities; rewrite Z.abs_eq, ?Rmult_0_l, ?cos_0 by lia;
      intros Top; specialize (Top ltac:(whole) ltac:(lia)); lra.
  - intros Untied x (? & _)%offset_of_valid; [|easy]. exists (offset (x 0%Z)). split; [easy|].
    intros. rewrite target_logit, index_logits. apply cos_below_one, Untied. whole.
Qed.

(** * Failures *)

(** The integer s points at a, and every other place holds the filler. *)
Definition aimed (s : Z) (filler : symbol) : input symbol :=
  fun d => if Z.eq_dec d 0 then Integer s else if Z.eq_dec d s then Letter 0 else filler.

Lemma aimed_needs_half θ m A n s filler mode :
  (1 <= A)%Z -> (1 <= s <= m)%Z -> (s < n)%Z ->
  filler = Letter 1 /\ (2 <= A)%Z \/ filler = Integer 1 /\ s = (n - 1)%Z ->
  computes (index_task m A) (index_head θ) mode n ->
  1 / 2 < weight mode n (logits (logit (index_head θ)) (aimed s filler)) s.
Proof.
  intros ? ? ? Filler Works.
  assert (Valid : valid m A n (aimed s filler)).
  { intros d ?. unfold aimed.
    destruct Filler as [(-> & ?) | (-> & ?)]; split_equalities; simpl; whole. }
  assert (Answer : Letter 0 = index (aimed s filler) 0%Z).
  { unfold index. simpl. unfold aimed. split_equalities; easy || lia. }
  specialize (Works _ Valid (Letter 0) (Integer s) Answer ltac:(easy) ltac:(easy)).
  unfold score in Works. cbn [gain residual index_head] in Works.
  rewrite (indicator_true (_ = Integer s)), indicator_false in Works by easy.
  rewrite (share_of_one _ _ _ _ (Letter 0) s) in Works; [lra | whole |].
  intros d _. unfold aimed.
  destruct Filler as [(-> & ?) | (-> & ?)]; split_equalities; split; easy || lia.
Qed.

(** In a … a 1 1, the letters take at least half of the attention. *)
Lemma letters_outvote_an_integer θ m A (q : Z) n : (1 <= m)%Z -> (1 <= A)%Z -> (1 <= q)%Z ->
  whole_turn (q * θ) -> (q + 2 <= n)%Z -> (4 <= n)%Z ->
  ~ computes (index_task m A) (index_head θ) Hard n.
Proof.
  intros ? ? ? Turn ? ? Works. assert (Some : (1 <= n)%Z) by lia.
  set (x := (fun d => if Z_lt_dec d 2 then Integer 1 else Letter 0) : input symbol).
  assert (Valid : valid m A n x) by (intros d ?; unfold x; destruct Z_lt_dec; simpl; whole).
  specialize (Works x Valid (Integer 1) (Letter 0) eq_refl ltac:(simpl; whole) ltac:(easy)).
  unfold score in Works. cbn [gain residual index_head] in Works.
  rewrite (indicator_true (_ = Integer 1)), indicator_false in Works by easy.
  set (l := logits (logit (index_head θ)) x). set (w := weight Hard n l).
  assert (Logit : forall d, l d = cos (Z.abs (d - 1) * θ)) by apply index_logits.
  assert (Letters : share Hard (logit (index_head θ)) n x (Letter 0) = 1 - w 0%Z - w 1%Z).
  { rewrite <- (weights_total n l Some Hard), (total_pair _ _ 0%Z 1%Z) by whole. fold w.
    ring_simplify.
    apply total_ext. intros d ?. fold l w. unfold x.
    destruct Z_lt_dec; split_indicators; ring || congruence || whole. }
  assert (Lower : forall d e, (2 <= d < n)%Z -> (2 <= e < n)%Z -> d <> e ->
    w d + w e <= share Hard (logit (index_head θ)) n x (Letter 0)).
  { intros d e **. eapply Rle_trans; [|apply total_ge_two with (d := d) (e := e); try whole].
    - fold l w. unfold x. repeat destruct Z_lt_dec; try lia. rewrite indicator_true by easy. lra.
    - intros. now apply term_nonneg. }
  assert (One : l 1%Z = 1) by now rewrite Logit, Rmult_0_l, cos_0.
  destruct (classic (whole_turn θ)) as [(k & Whole)|Part].
  - assert (All : forall d, l d = 1).
    { intros d. rewrite Logit. apply cos_whole_turn. exists (Z.abs (d - 1) * k)%Z.
      rewrite Whole, mult_IZR. ring. }
    assert (w 0%Z = w 2%Z /\ w 1%Z = w 3%Z) by (split; apply equal_weights; now rewrite !All).
    specialize (Lower 2%Z 3%Z ltac:(lia) ltac:(lia) ltac:(lia)). lra.
  - assert (q <> 1%Z) by (intros ->; now rewrite Rmult_1_l in Turn).
    assert (w 0%Z = 0).
    { apply (hard_weight_zero _ _ _ 1%Z); [whole|]. rewrite One, Logit, Rmult_1_l.
      now apply cos_below_one. }
    assert (w 1%Z = w (q + 1)%Z).
    { apply equal_weights. rewrite One, Logit. replace (Z.abs _) with q by lia.
      now rewrite cos_whole_turn. }
    pose proof (weight_nonneg n l Some Hard 2 : 0 <= w 2%Z).
    specialize (Lower 2%Z (q + 1)%Z ltac:(lia) ltac:(lia) ltac:(lia)). lra.
Qed.

Theorem index_fails_at_a_tie : Statements.index_fails_at_a_tie.
Proof.
  intros θ m A q n ? ? ? Turn [(-> & ?) | (? & ?)]; [|now apply letters_outvote_an_integer with q].
  intros Half%(aimed_needs_half θ m A _ q (Integer 1)); [|lia.. | right; split; [easy | lia]].
  set (l := logits _ _) in *.
  pose proof (two_weights (q + 1) l ltac:(lia) Hard 0 q ltac:(whole) ltac:(whole) ltac:(lia)).
  rewrite (equal_weights _ _ _ 0%Z q) in *; [lra|]. unfold l.
  rewrite !index_logits. simpl offset. replace (Z.abs (0 - q)) with q by lia.
  now rewrite Z.sub_diag, Rmult_0_l, cos_0, cos_whole_turn.
Qed.

(** * The least β *)

Definition index_odds θ β n (s : Z) := odds β n (fun d => d <> s) (fun d => 1 - cos ((d - s) * θ)).

Lemma index_weight θ β n x : within n (offset (x 0%Z)) ->
  let w := weight (Softmax β) n (logits (logit (index_head θ)) x) (offset (x 0%Z)) in
  0 < w /\ w * (1 + index_odds θ β n (offset (x 0%Z))) = 1.
Proof.
  intros Inside w. assert (Some : (1 <= n)%Z) by whole. split; [now apply soft_weight_positive|].
  etransitivity; [|apply (weight_by_odds n (logits (logit (index_head θ)) x) Some β _ Inside)].
  unfold w. do 2 f_equal. apply odds_ext; [easy|]. intros. rewrite target_logit.
  unfold logits. now rewrite index_logit.
Qed.

(** A letter's rivals are those of the integer 1, moved by one place. *)
Lemma letter_odds θ β n : 0 <= β -> (1 <= n)%Z -> index_odds θ β n 0 <= index_odds θ β n 1 + 1.
Proof.
  intros. assert (Shifted : forall k, (1 <= k)%Z ->
    index_odds θ β k 0 <= index_odds θ β (Z.succ k) 1).
  { unfold index_odds, odds. apply Z.le_ind; [now intros ? ? -> | |].
    - rewrite total_zero; [apply total_nonneg; intros; apply odds_term_nonneg|].
      intros. rewrite indicator_false by whole. ring.
    - intros k ? ?. rewrite (total_succ (Z.succ k)), (total_succ k) at 1 by lia.
      rewrite !(indicator_true (_ <> _)), succ_IZR by lia. replace (k + 1 - 1) with (k - 0) by ring.
      lra. }
  apply Rle_trans with (1 := Shifted n ltac:(easy)). unfold index_odds, odds.
  rewrite total_succ by lia. apply Rplus_le_compat_l. split_indicators; [|lra].
  rewrite Rmult_1_l. rewrite <- exp_0 at 3. apply exp_le.
  pose proof (cos_at_most_one ((n - 1) * θ)). nra.
Qed.

Theorem index_least_beta : Statements.index_least_beta.
Proof.
  intros θ m A n β ? ? works enough. split.
  - intros Enough k ? x Valid. pose proof (Enough 1%Z ltac:(lia) : index_odds θ β n 1 < 1) as First.
    assert (0 < β).
    { apply (odds_need_positive_beta _ _ _ _ 0%Z First); try whole.
      pose proof (cos_at_most_one ((0 - 1) * θ)). lra. }
    destruct (offset_of_valid m A k x) as (Inside & ?); [lia | easy |].
    apply decodes_by_weight; [lia | easy |]. destruct (index_weight θ β k x Inside).
    set (s := offset (x 0%Z)) in *.
    assert (index_odds θ β k s <= index_odds θ β n s)
      by (apply odds_le; [lra | lia | split; [easy | lra]]).
    destruct (Z.eq_dec s 0) as [Zero|].
    + pose proof (letter_odds θ β n ltac:(lra) ltac:(lia)). rewrite Zero in *. nra.
    + pose proof (Enough s ltac:(whole) : index_odds θ β n s < 1). nra.
  - intros ? Works s ?.
    assert (1 / 2 < weight (Softmax β) n (logits (logit (index_head θ)) (aimed s (Letter 1))) s)
      by (apply (aimed_needs_half θ m A); auto; try apply Works; lia).
    destruct (index_weight θ β n (aimed s (Letter 1))); simpl offset in *; [whole|].
    fold (index_odds θ β n s). nra.
Qed.
