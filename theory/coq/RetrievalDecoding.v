(** When the Retrieval head computes Retrieval: with hard attention, and with softmax. *)

From Ropeproof Require Export Attention RetrievalGaps.

Lemma copying_score {token} (f : logit_function token) mode n x t :
  score (copying_head f) mode n x t = share mode f n x t.
Proof. unfold score. simpl. ring. Qed.

Lemma retrieval_score θ A mode n x t :
  score (retrieval_head θ A) mode n x t = share mode (logit (retrieval_head θ A)) n x t.
Proof. apply copying_score. Qed.

Lemma match_logit θ A x e : (1 <= A)%Z -> fst (x e) = wanted_letter (x 0%Z) ->
  logits (logit (retrieval_head θ A)) x e = cos (e * θ).
Proof. intros. now rewrite retrieval_logits, places_of_match, code_of_match. Qed.

(** Whatever is not the answer to a look-up has another letter. *)
Lemma wrong_token_is_rival m A n x t d : (forall d, within n d -> is_bigram m A (x d)) ->
  looks_up (x 0%Z) -> retrieves n x 0 t -> within n d -> x d <> t -> (0 < places A x d < A)%Z.
Proof.
  intros Tokens (y & Wants) Answer ? ?. apply (places_of_rival m); try (apply Tokens; whole).
  unfold retrieves, wanted_letter in *. rewrite Wants in *. intuition.
Qed.

Lemma keeps_itself n x t : ~ looks_up (x 0%Z) -> retrieves n x 0 t ->
  x 0%Z = t /\ fst (x 0%Z) = wanted_letter (x 0%Z).
Proof.
  unfold looks_up, retrieves, wanted_letter. destruct (snd (x 0%Z)); [intros []|]; eauto.
Qed.

(** * Hard attention *)

Lemma rival_behind θ A (e k d : Z) : (0 < k < A)%Z -> 0 <= e * θ -> 0 <= d * θ ->
  (e + d) * θ < ω A -> code θ A k d < cos (e * θ).
Proof.
  intros. destruct (arc_of_two A); [lia|]. cast 1%Z k. cast k (A - 1)%Z. apply cos_farther; nra.
Qed.

Theorem retrieval_decodes_any_defined_query : Statements.retrieval_decodes_any_defined_query.
Proof.
  intros θ m A n x Some Tokens Turning Slow t u Answer _ ?. rewrite !retrieval_score.
  assert (Letters : (1 <= A)%Z) by (destruct (Tokens 0%Z); whole). destruct (arc A Letters).
  assert (0 <= θ) by lra.
  enough (Zero : forall d, within n d -> x d <> t ->
                 weight Hard n (logits (logit (retrieval_head θ A)) x) d = 0).
  { rewrite (share_all _ _ _ Some _ t Zero), share_zero; [lra|]. intros. apply Zero; congruence. }
  intros d ? ?. cast 0%Z d. destruct (classic (looks_up (x 0%Z))) as [|Keeps].
  - destruct (answer_is_present n x t) as (e & ? & ? & ?); [easy..|].
    assert (d <> e) by congruence. cast 0%Z e. cast (e + d)%Z (2 * n - 3)%Z.
    apply (hard_weight_zero _ _ _ e); [easy|].
    rewrite (match_logit _ _ _ e), retrieval_logits by easy.
    apply rival_behind; [now apply (wrong_token_is_rival m A n x t) | nra..].
  - destruct (keeps_itself n x t) as (? & ?); [easy..|]. assert (0 < θ) by tauto.
    assert (d <> 0%Z) by congruence. cast 1%Z d. cast d (2 * n - 3)%Z.
    apply (hard_weight_zero _ _ _ 0%Z); [whole|].
    rewrite (match_logit _ _ _ 0%Z), retrieval_logits by easy.
    pose proof (places_within A x d Letters). destruct (Z.eq_dec (places A x d) 0) as [->|].
    + rewrite code_of_match. apply cos_farther; nra.
    + apply rival_behind; whole || nra.
Qed.

Theorem retrieval_decodes : Statements.retrieval_decodes.
Proof.
  intros θ m A n0 ? ? (? & Slow) n ? x Proper. cast 1%Z n. cast n n0.
  apply retrieval_decodes_any_defined_query; [lia | now apply Proper | now left |].
  assert (ω A / (2 * n0) * (2 * n0) = ω A) by (field; lra). nra.
Qed.

Lemma match_must_lead θ m A n e k d : (1 <= m)%Z -> is_call A n (e, k, d) ->
  computes (retrieval_task m A) (retrieval_head θ A) Hard n -> code θ A k d < cos (e * θ).
Proof.
  intros ? (Inside & ? & ? & Letter) Works. apply Rnot_le_lt. intros ?.
  assert (Some : (1 <= n)%Z) by whole. set (x := contest e k (Integer 1)).
  assert (Proper : proper m A n x) by (apply contest_proper; auto).
  assert (Only : forall i, x i = x e <-> i = e).
  { split; [|congruence]. intros [= Same _]. revert Same. split_equalities; lia. }
  assert (Ahead : score (retrieval_head θ A) Hard n x (x d) < score (retrieval_head θ A) Hard n x
    (x e)).
  { apply (Works x Proper);
      [apply contest_retrieves; easy || whole | now apply Proper | now rewrite Only]. }
  rewrite !retrieval_score, (share_of_one _ _ _ _ (x e) e) in Ahead by easy.
  apply (Rlt_not_le _ _ Ahead). eapply Rle_trans; [|now apply share_ge].
  apply hard_weight_le; [easy..|]. unfold x. rewrite !contest_logits by easy. now split_equalities.
Qed.

Theorem last_safe_length : Statements.last_safe_length.
Proof.
  intros θ m A n ? ? ? ?. destruct (arc_of_two A); [easy|]. split.
  - intros Works. apply Rnot_le_lt. intros ?. destruct (Rle_dec (ω A) θ).
    + pose proof (match_must_lead θ m A n 1 1 0 ltac:(easy) ltac:(simpl; whole) Works) as Lead.
      unfold code in Lead. rewrite Rmult_0_l, Rplus_0_r, !Rmult_1_l in Lead.
      pose proof (cos_decr_1 (ω A) θ). lra.
    + assert (exists j : Z, (1 <= j <= n - 2)%Z /\ (2 * j - 1) * θ <= ω A <= (2 * j + 1) * θ)
        as (j & ? & ?).
      { pose proof (nearest_multiple (2 * θ) (ω A) ltac:(lra)). set (j := steps _ _) in *.
        assert (0 < j /\ 1 < n - 1)%Z by (split; apply lt_IZR; push_casts; nra).
        destruct (Z_le_dec j (n - 2)); [exists j | exists (n - 2)%Z; cast (n - 1)%Z j];
          push_casts; split; lia || nra. }
      pose proof (match_must_lead θ m A n j (A - 1) (j + 1) ltac:(easy) ltac:(simpl; whole) Works)
        as Lead.
      rewrite code_of_last_letter, plus_IZR, <- (cos_abs (_ - _)) in Lead by lia. cast 1%Z j.
      apply (Rlt_not_le _ _ Lead), cos_decr_1; try split_Rabs; nra.
  - intros ? x Proper. apply retrieval_decodes_any_defined_query; [lia | now apply Proper | lra..].
Qed.

Theorem retrieval_needs_rotation : Statements.retrieval_needs_rotation.
Proof.
  intros m A ? ? Works. set (x := spelled (0, Integer 1)%Z [(0, Integer 2)%Z]).
  assert (Cases : forall d, within 2 d -> (d = 0 \/ d = 1)%Z) by (intros; whole).
  assert (Proper : proper m A 2 x).
  { intros d [-> | ->]%Cases; (split; [split; simpl; whole | now eexists]). }
  specialize (Works x Proper (x 0%Z) (x 1%Z) eq_refl (proj1 (Proper 1%Z ltac:(whole))) ltac:(easy)).
  rewrite !retrieval_score, (share_of_one _ _ _ _ (x 0%Z) 0%Z), (share_of_one _ _ _ _ (x 1%Z) 1%Z)
    in Works;
    try whole; try now intros d [-> | ->]%Cases.
  rewrite (equal_weights _ _ _ 0%Z 1%Z) in Works; [lra|]. now rewrite !match_logit, !Rmult_0_r.
Qed.

(** * The least β *)

Section Outweighing.
  Variables (θ β : R) (A n e : Z) (x : input bigram) (u : bigram).
  Let h := retrieval_head θ A.
  Let l := logits (logit h) x.
  Let against := odds β n (fun d => x d = u) (fun d => l e - l d).
  Hypothesis Inside : within n e.

  Lemma outweighs : against < 1 -> score h (Softmax β) n x u < score h (Softmax β) n x (x e).
  Proof.
    intros. unfold h. rewrite !retrieval_score, (share_by_odds _ _ _ β e u).
    eapply Rlt_le_trans; [|apply share_ge; [whole | easy]].
    pose proof (soft_weight_positive n l ltac:(whole) β e). fold h l against. nra.
  Qed.

  Lemma must_outweigh : (forall d, x d = x e -> d = e) ->
    score h (Softmax β) n x u < score h (Softmax β) n x (x e) -> against < 1.
  Proof.
    intros Only. unfold h. rewrite !retrieval_score, (share_by_odds _ _ _ β e u).
    rewrite (share_of_one _ _ _ _ _ e); [|easy | split; [apply Only | congruence]].
    pose proof (soft_weight_positive n l ltac:(whole) β e). fold h l against. nra.
  Qed.
End Outweighing.

Definition own_odds θ β n := odds β n (fun d => d <> 0%Z) (fun d => 1 - cos (d * θ)).

Definition lookup_odds θ β A n (e : Z) :=
  odds β n (fun d => d <> e /\ (d <> 0 \/ e = n - 1))%Z (fun d => cos (e * θ) - cos (ω A - d * θ)).

(** aa … aa a1 *)
Lemma own_odds_needed θ β m A n : (1 <= m)%Z -> (1 <= A)%Z -> (1 <= n)%Z ->
  computes (retrieval_task m A) (retrieval_head θ A) (Softmax β) n -> own_odds θ β n < 1.
Proof.
  intros ? ? ? Works.
  set (x := (fun d => (0%Z, if Z.eq_dec d 0 then Integer 1 else Letter 0)) : input bigram).
  assert (Proper : proper m A n x).
  { intros d ?. unfold retrieves, is_bigram. simpl.
    destruct (Z.eq_dec d 0); (split; [simpl; whole|]); [eauto|]. exists (0%Z, Letter 0).
    split; [exists d; whole|]. intros e ? _. unfold x. split_equalities; [whole | easy]. }
  specialize (Works x Proper (x 0%Z) (0%Z, Letter 0) eq_refl ltac:(split; simpl;
    whole) ltac:(easy)).
  apply must_outweigh in Works; [|whole | intros d; unfold x at 1; now split_equalities].
  apply Rle_lt_trans with (2 := Works). right. symmetry. apply odds_ext; intros d _.
  - unfold x. now split_equalities.
  - now rewrite !match_logit, Rmult_0_l, cos_0.
Qed.

(** One wrong token fills all that it can. Copies of the query can stand only after a match. *)
Lemma lookup_odds_needed θ β m A n e : (1 <= m)%Z -> (2 <= A)%Z -> (2 <= n)%Z -> within n e ->
  (forall x, proper m A n x -> looks_up (x 0%Z) ->
     decodes (retrieval_task m A) (retrieval_head θ A) (Softmax β) n x) ->
  lookup_odds θ β A n e < 1.
Proof.
  intros ? ? ? ? Works. set (filler := if Z.eq_dec e (n - 1) then Letter 0 else Integer 1).
  set (x := contest e (A - 1) filler).
  assert (Proper : proper m A n x)
    by (apply contest_proper; try whole; unfold filler; split_equalities; auto).
  assert (Only : forall d, x d = x e -> d = e).
  { intros d [= Same _]. revert Same. split_equalities; lia. }
  assert (Ahead : score (retrieval_head θ A) (Softmax β) n x ((A - 1)%Z, filler)
                  < score (retrieval_head θ A) (Softmax β) n x (x e)).
  { apply (Works x Proper); [now exists 0%Z | apply contest_retrieves; easy || whole | |].
    - unfold filler. split_equalities; split; simpl; whole.
    - intros [= Same _]. revert Same. split_equalities; lia. }
  apply must_outweigh in Ahead; [|easy..].
  apply Rle_lt_trans with (2 := Ahead). right. symmetry. apply odds_ext; intros d _.
  - unfold x, contest, filler. split_equalities; split; try intros [=]; try lia; easy.
  - intros (? & _). unfold x. rewrite !contest_logits, !code_of_last_letter by lia.
    now split_equalities.
Qed.

Section Enough.
  Variables (θ β : R) (m A n k : Z) (x : input bigram) (t u : bigram).
  Let l := logits (logit (retrieval_head θ A)) x.
  Hypotheses (Letters : (1 <= A)%Z) (Shorter : (1 <= k <= n)%Z) (Sharp : 0 <= β)
    (Forward : 0 <= θ) (Slow : (n - 1) * θ <= ω A / 2)
    (Proper : proper m A k x) (Answer : retrieves k x 0 t) (Wrong : u <> t).

  Lemma turned_little (d : Z) : within n d -> 0 <= d * θ <= ω A / 2.
  Proof. intros. cast 0%Z d. cast d (n - 1)%Z. nra. Qed.

  Lemma own_odds_suffice : ~ looks_up (x 0%Z) ->
    odds β k (fun d => x d = u) (fun d => l 0%Z - l d) <= own_odds θ β n.
  Proof.
    intros. destruct (keeps_itself k x t); [easy..|]. apply odds_le; [easy | lia |].
    intros d ? ?. split; [congruence|]. unfold l.
    rewrite match_logit, retrieval_logits, Rmult_0_l, cos_0 by easy.
    enough (code θ A (places A x d) d <= cos (d * θ)) by lra.
    pose proof (places_within A x d Letters). pose proof (turned_little d ltac:(whole)).
    destruct (Z.eq_dec (places A x d) 0) as [->|]; [rewrite code_of_match; lra|].
    destruct (arc_of_two A); [whole|]. apply Rle_trans with (cos (ω A - d * θ)).
    - apply rival_at_most; whole || lra.
    - apply cos_decr_1; lra.
  Qed.

  Lemma lookup_odds_suffice e : (2 <= A)%Z -> looks_up (x 0%Z) ->
    within k e -> x e = t -> fst (x e) = wanted_letter (x 0%Z) ->
    exists hardest, within n hardest /\
    odds β k (fun d => x d = u) (fun d => l e - l d) <= lookup_odds θ β A n hardest.
  Proof.
    intros ? Asks ? ? ?. destruct (arc_of_two A); [easy|].
    assert (Rival : forall d, within k d -> x d = u -> (0 < places A x d < A)%Z).
    { intros. apply (wrong_token_is_rival m A k x t); [apply Proper | congruence || easy ..]. }
    assert (Logit : forall d, within k d -> x d = u -> l d <= cos (ω A - d * θ)).
    { intros. pose proof (turned_little d ltac:(whole)). unfold l. rewrite retrieval_logits by easy.
      apply rival_at_most; auto; lra. }
    assert (Match : l e = cos (e * θ)) by now apply match_logit.
    destruct (classic (u = x 0%Z)) as [Query|]; [exists (n - 1)%Z | exists e];
      (split; [whole|]); (apply odds_le; [easy | lia |]); intros d Inside Here;
      specialize (Logit d Inside Here).
    - assert (d <> n - 1)%Z.
      { destruct (Proper d Inside) as (_ & t' & Defined), Asks as (y & Wants).
        pose proof (Rival d Inside Here) as Other. unfold retrieves in Defined.
        rewrite Here, Query, Wants in Defined. destruct Defined as ((i & ? & ?) & _). intros ?.
        rewrite places_of_match in Other; [lia|]. unfold wanted_letter. rewrite Wants.
        now replace d with i by lia. }
      split; [lia|]. pose proof (turned_little e ltac:(whole)).
      pose proof (turned_little (n - 1) ltac:(whole)). cast e (n - 1)%Z.
      assert (cos ((n - 1)%Z * θ) <= cos (e * θ)) by (apply cos_decr_1; push_casts; nra). lra.
    - split; [split; [|left]; congruence | lra].
  Qed.
End Enough.

Theorem retrieval_least_beta : Statements.retrieval_least_beta.
Proof.
  intros θ m A n β ? ? ? ? ?. split.
  - intros Works. specialize (Works n ltac:(lia)).
    split; [apply (own_odds_needed θ β m A); easy || lia|].
    intros. apply (lookup_odds_needed θ β m A); auto.
  - intros (Own & Lookups) k ? x Proper t u Answer _ ?.
    assert (0 <= β).
    { left. apply (odds_need_positive_beta _ _ _ _ 1%Z Own); try whole.
      pose proof (cos_at_most_one (1 * θ)). lra. }
    destruct (classic (looks_up (x 0%Z))).
    + destruct (answer_is_present k x t) as (e & ? & <- & ?); [lia | easy |].
      apply outweighs; [easy|].
      destruct (Z_le_dec 2 A).
      * destruct (lookup_odds_suffice θ β m A n k x (x e) u) with e as (hardest & ? & Below); auto.
        now apply Rle_lt_trans with (1 := Below), Lookups.
      * apply Rle_lt_trans with (2 := Own), odds_le; [easy | lia |]. intros d ? ?. exfalso.
        enough (0 < places A x d < A)%Z by lia.
        apply (wrong_token_is_rival m A k x (x e)); [apply Proper | congruence || easy ..].
    + destruct (keeps_itself k x t) as (<- & _); [easy..|]. apply outweighs; [whole|].
      now apply Rle_lt_trans with (2 := Own), own_odds_suffice with (x 0%Z).
Qed.

Theorem least_beta_without_rotation : Statements.least_beta_without_rotation.
Proof.
  intros m A n β ? ? ?. destruct (no_positional_encoding m A n) as (_ & Gap); [easy..|].
  destruct (arc_of_two A); [easy|]. split.
  - intros Odds%(lookup_odds_needed 0 β m A n (n - 1)); [|whole..].
    apply (equal_odds β n (n - 1)); [easy | whole | easy |].
    apply Rle_lt_trans with (2 := Odds). right. apply odds_ext; intros; [lia|].
    now rewrite !Rmult_0_r, cos_0, Rminus_0_r.
  - intros ? x Proper ? t u Answer _ ?.
    destruct (answer_is_present n x t) as (e & ? & <- & ?); [lia | easy |].
    apply outweighs; [easy|].
    apply (enough_beta n e _ _ (1 - cos (ω A))); auto. intros d ? ?.
    rewrite match_logit, retrieval_logits, Rmult_0_r, cos_0 by (easy || lia).
    enough (code 0 A (places A x d) d <= cos (ω A - 0)) by (rewrite Rminus_0_r in *; lra).
    apply rival_at_most; [|lra..].
    apply (wrong_token_is_rival m A n x (x e)); [apply Proper | congruence || easy ..].
Qed.
