(** Remark 3.1: positional and symbolic heads, and what each kind cannot do. *)

From Ropeproof Require Export RetrievalDecoding.

Theorem index_is_positional : Statements.index_is_positional.
Proof. easy. Qed.

Theorem retrieval_is_nearly_symbolic : Statements.retrieval_is_nearly_symbolic.
Proof.
  intros θ A query key n d e turns ? ? l. unfold l. rewrite !retrieval_logit.
  rewrite <- (cos_turns (_ + d * θ) (d * turns)), <- (cos_turns (_ + e * θ) (e * turns)).
  apply Rle_trans with (1 := cos_moves_slowly _ _).
  replace (_ - (_ - _)) with ((d - e) * (θ - 2 * PI * turns)) by (push_casts; ring).
  rewrite Rabs_mult. apply Rmult_le_compat_r; [apply Rabs_pos|].
  cast (d - e)%Z (n - 2)%Z. cast (e - d)%Z (n - 2)%Z. apply Rabs_le. lra.
Qed.

Theorem retrieval_is_symbolic_only_unrotated : Statements.retrieval_is_symbolic_only_unrotated.
Proof.
  intros θ A n ?. split.
  - intros Symbolic. apply NNPP. intros ?%cos_below_one.
    assert (Same : forall d : Z, (1 <= d < n)%Z -> cos (d * θ) = cos θ).
    { intros d ?. specialize (Symbolic blank blank d 1%Z ltac:(easy) ltac:(lia)).
      now rewrite !retrieval_logit, Rminus_diag_eq, Rmult_0_l, !Rplus_0_l, Rmult_1_l in Symbolic. }
    pose proof (form1 (3 * θ) θ) as Sum. pose proof (cos_2a_cos θ) as Double.
    replace ((3 * θ - θ) / 2) with θ in Sum by lra.
    replace ((3 * θ + θ) / 2) with (2 * θ) in Sum by lra.
    rewrite !Same in Sum by lia. rewrite Same in Double by lia. nra.
  - intros (k & ->) query key d e _ _. rewrite !retrieval_logit.
    apply (cos_same ((d - e) * k)). push_casts. left. ring.
Qed.

(** * Exchanging the two keys before the query *)

Definition exchanged (d : Z) : Z := if Z.eq_dec d 1 then 2 else if Z.eq_dec d 2 then 1 else d.

Lemma exchanged_twice d : exchanged (exchanged d) = d.
Proof. unfold exchanged. destruct (Z.eq_dec d 1), (Z.eq_dec d 2); simpl; split_equalities; lia. Qed.

Lemma exchanged_within n d : (3 <= n)%Z -> within n d -> within n (exchanged d).
Proof. unfold exchanged. split_equalities; whole. Qed.

Lemma total_exchanged n f : (3 <= n)%Z -> total n (fun d => f (exchanged d)) = total n f.
Proof.
  intros. rewrite (total_pair n _ 1%Z 2%Z), (total_pair n f 1%Z 2%Z) by whole.
  f_equal; [apply Rplus_comm|]. apply total_ext. intros d _. unfold exchanged.
  split_indicators; split_equalities; ring || lia.
Qed.

Lemma weight_exchanged mode n l d : (3 <= n)%Z ->
  weight mode n (fun e => l (exchanged e)) d = weight mode n l (exchanged d).
Proof.
  intros.
  assert (forall d, strength mode n (fun e => l (exchanged e)) d = strength mode n l (exchanged d)).
  { intros e. destruct mode; [|easy].
    apply Rle_antisym; apply indicator_le; intros Top i ?; [rewrite <- (exchanged_twice i)|];
      now apply Top, exchanged_within. }
  unfold weight. rewrite <- (total_exchanged n (strength mode n l)) by easy.
  f_equal; auto using total_ext.
Qed.

Lemma symbolic_ignores_order {token} (f : logit_function token) mode n x value :
  (3 <= n)%Z -> symbolic f n ->
  attended mode f n x value = attended mode f n (fun d => x (exchanged d)) value.
Proof.
  intros ? Symbolic. unfold attended. rewrite <- total_exchanged by easy.
  apply total_ext. intros d ?. rewrite <- weight_exchanged by easy. f_equal.
  apply weight_ext; [|easy]. intros e _. unfold logits. change (exchanged 0) with 0%Z.
  unfold exchanged. split_equalities; easy || (apply Symbolic; lia).
Qed.

(** The query, then these two keys, and the filler before them. *)
Definition ending {token} (filler second first query : token) : input token := fun d =>
  if Z.eq_dec d 0 then query else if Z.eq_dec d 1 then first
  else if Z.eq_dec d 2 then second else filler.

Theorem no_symbolic_head_computes_index : Statements.no_symbolic_head_computes_index.
Proof.
  intros m A n ? Sizes. set (other := if Z_le_dec 4 n then Integer 1 else Letter 1).
  set (x := ending (Letter 0) other (Letter 0) (Integer 1)).
  exists x, (fun d => x (exchanged d)). split; [|split; [|split; [easy | split]]].
  1, 2: intros d ?; unfold exchanged, x, ending, other.
  1, 2: destruct (Z.eq_dec d 1), (Z.eq_dec d 2), Z_le_dec; simpl; split_equalities; simpl; whole.
  - unfold index. simpl. unfold x, ending, other. simpl. now destruct Z_le_dec.
  - intros. apply symbolic_ignores_order; easy || lia.
Qed.

(** * Positional heads and Retrieval *)

(** bb … bb a1 b1 ba, with a1 and b1 in either order. *)
Lemma only_a1_matches m A n e : (1 <= m)%Z -> (2 <= A)%Z -> (3 <= n)%Z -> (e = 1 \/ e = 2)%Z ->
  let target d := (if Z.eq_dec d e then 0%Z else 1%Z, Integer 1) in
  let x := ending (1%Z, Letter 1) (target 2%Z) (target 1%Z) (1%Z, Letter 0) in
  proper m A n x /\ retrieves n x 0 (0%Z, Integer 1) /\
  forall d, (x d = (0%Z, Integer 1) <-> d = e) /\ (x d = (1%Z, Integer 1) <-> d = (3 - e)%Z).
Proof.
  intros ? ? ? Place target x.
  assert (Answer : retrieves n x 0 (0%Z, Integer 1)).
  { split; [exists e; destruct Place; subst e; (split; [lia | easy])|].
    intros i _. unfold x, ending, target. now split_equalities. }
  split; [|split; [easy|]]; intros d.
  - intros ?. split; [unfold x, ending, target; split_equalities; split; simpl; whole|].
    assert (d = 0 \/ d = 1 \/ d = 2 \/ 3 <= d)%Z as [-> | [-> | [-> | ?]]] by whole;
      [eauto | now eexists.. |].
    assert (Filler : forall i, (d <= i)%Z -> x i = (1%Z, Letter 1))
      by (intros; unfold x, ending; split_equalities; easy || lia).
    exists (1%Z, Letter 1). unfold retrieves. rewrite Filler by lia.
    split; [exists d; rewrite Filler; simpl; whole | intros; apply Filler; lia].
  - unfold x, ending, target. split_equalities; repeat split; easy || lia.
Qed.

Theorem no_positional_head_copies_retrieval : Statements.no_positional_head_copies_retrieval.
Proof.
  intros f mode m A n ? ? ? Positional Works.
  set (w := weight mode n (f (1%Z, Letter 0) (1%Z, Letter 0))).
  enough (Leads : forall e, (e = 1 \/ e = 2)%Z -> w (3 - e)%Z < w e).
  { apply (Rlt_asym (w 1%Z) (w 2%Z)); [apply (Leads 2%Z) | apply (Leads 1%Z)]; lia. }
  intros e Place. destruct (only_a1_matches m A n e) as (Proper & Answer & Only); [easy..|].
  specialize (Works _ Proper _ (1%Z, Integer 1) Answer ltac:(split; simpl; whole) ltac:(easy)).
  rewrite !copying_score, (share_of_one _ _ _ _ _ (3 - e)), (share_of_one _ _ _ _ _ e) in Works;
    try whole; try (intros; apply Only).
  rewrite !(weight_ext _ _ (logits _ _) (f (1%Z, Letter 0) (1%Z, Letter 0))) in Works; try easy;
    try whole.
  all: intros d ?; destruct (Z.eq_dec d 0) as [->|]; [easy | apply Positional; whole].
Qed.

(** Of the tokens that the query accepts, only the answer is present. *)
Lemma counting_leads by_distance mode n x t u : (1 <= n)%Z -> retrieves n x 0 t -> u <> t ->
  let h := counting_head by_distance in
  exists e, weight mode n by_distance e <= score h mode n x t - score h mode n x u.
Proof.
  intros Some Answer ? h.
  destruct (answer_is_present n x t) as (e & Inside & <- & Match); [easy..|].
  exists e. pose proof (share_ge (logit h) n x Some mode e Inside :
    weight mode n by_distance e <= _).
  pose proof (two_shares (logit h) n x Some mode u (x e) ltac:(easy)).
  pose proof (share_nonneg (logit h) n x Some mode (x e)).
  unfold score, retrieves, wanted_letter in *. cbn [gain residual h counting_head].
  destruct (snd (x 0%Z)); split_indicators; try congruence; try lra.
  rewrite (share_zero _ _ _ _ u); [lra|]. intros d ? <-. exfalso. intuition.
Qed.

Theorem a_positional_head_computes_retrieval : Statements.a_positional_head_computes_retrieval.
Proof.
  intros by_distance β m A n Some h. split; [easy|]. intros x _ t u ? _ ?.
  destruct (counting_leads by_distance (Softmax β) n x t u) as (e & Lead); [easy..|].
  pose proof (soft_weight_positive n by_distance Some β e). fold h in Lead. lra.
Qed.

Theorem uniform_attention_leads_by_one_in_n : Statements.uniform_attention_leads_by_one_in_n.
Proof.
  intros β m A n x t u Some _ ? ? scores. cast 1%Z n.
  destruct (counting_leads (fun _ => 0) (Softmax β) n x t u) as (e & Lead); [easy..|].
  apply Rle_ge, Rle_trans with (2 := Lead). right. unfold weight.
  change (strength _ _ _) with (fun _ : Z => exp (β * 0)).
  rewrite total_constant, Rmult_0_r, exp_0 by lia. field. lra.
Qed.
