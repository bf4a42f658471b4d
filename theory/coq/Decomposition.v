(** Section 3.2. Each round makes the path one hop shorter. *)

From Ropeproof Require Export Basics.

Lemma number_round x h : forall d t, number_path x h d t -> number_path (index x) (pred h) d t.
Proof.
  induction h as [|h IH]; intros d t; simpl; destruct (x d) eqn:Here; try easy.
  - unfold index. rewrite Here, Z.add_0_r, Here. easy.
  - intros Rest. pose proof (IH _ _ Rest).
    destruct h; simpl in *; unfold index at 1; rewrite Here; simpl; destruct (x (d + s)%Z) eqn:Next;
      try easy.
    unfold index. rewrite Here. simpl. now rewrite Next.
Qed.

Theorem number_decomposition : Statements.number_decomposition.
Proof.
  intros x hops h t Path ?.
  assert (Shorter : forall r, number_path (Nat.iter r index x) (hops - r) 0 t).
  { induction r; [now rewrite Nat.sub_0_r | rewrite Nat.sub_succ_r; now apply number_round]. }
  specialize (Shorter h). replace (hops - h)%nat with O in Shorter by lia.
  unfold reflexive. simpl in Shorter. now destruct (Nat.iter h index x 0%Z).
Qed.

Lemma round_keeps_targets n x y d :
  retrieval_round n x y -> within n d -> ~ looks_up (x d) -> y d = x d.
Proof.
  intros Round Inside Target. apply (Round d Inside). unfold retrieves, looks_up in *.
  destruct (snd (x d)); [destruct Target|]; eauto.
Qed.

(** It is enough that each look-up of the path is defined, and unambiguous afterwards. *)
Lemma letter_round (each : bigram -> Prop) n x y : retrieval_round n x y ->
  (forall d e, (0 <= d < e)%Z -> (e < n)%Z -> snd (x d) = Letter (fst (x e)) -> each (x e) ->
     retrieves n x d (x e) /\ unambiguous n y (x e)) ->
  forall h d t, within n d -> letter_path each n x h d t ->
  letter_path (unambiguous n y) n y (pred h) d t.
Proof.
  intros Round Step.
  assert (Moved : forall d e, (0 <= d < e)%Z -> (e < n)%Z -> snd (x d) = Letter (fst (x e)) ->
                  each (x e) -> y d = x e) by (intros; apply Round; [whole | now apply Step]).
  induction h as [|h IH]; intros d t ?.
  - intros (<- & ?). split; [now apply (round_keeps_targets n) | easy].
  - intros (e & ? & ? & ? & Rest). specialize (IH e t ltac:(whole) Rest).
    destruct h; simpl; rewrite (Moved d e) by (easy || whole); [easy|].
    destruct Rest as (next & ? & ? & ? & _). exists e. rewrite (Moved e next) by (easy || whole).
    do 2 (split; [easy|]). split; [apply (Step e next); easy || whole | easy].
Qed.

Theorem letter_decomposition : Statements.letter_decomposition.
Proof.
  intros n x hops h t z ?. revert x hops. induction h as [|h IH]; intros x hops Path ?.
  - intros <-. replace hops with O in Path by lia. apply Path.
  - intros (y & Round & Rest). apply (IH y (pred hops)); [|lia | easy].
    apply (letter_round (unambiguous n x) n x y Round); [|whole | easy].
    intros d e ? ? Wants (? & Only). split.
    + unfold retrieves. rewrite Wants. split; [exists e; lia|]. intros. apply Only; easy || whole.
    + split; [easy|]. intros i Inside.
      destruct (Round i Inside) as (_ & [-> | (j & ? & ->)]); [simpl; lia | auto].
Qed.

Lemma retrieved_is_first n x d t : looks_up (x d) -> retrieves n x d t ->
  exists first, (d <= first < n)%Z /\ x first = t /\
  forall e, (d <= e < n)%Z -> fst (x e) = fst t -> x e = t.
Proof.
  unfold retrieves. intros (y & ->) ((e & ? & <-) & Only). exists e.
  assert (x e = t) as <- by auto. auto.
Qed.

Theorem proper_letter_decomposition : Statements.proper_letter_decomposition.
Proof.
  intros m A n x hops h t z ? Proper Ordered Path ?. destruct h as [|h].
  - intros <-. replace hops with O in Path by lia. apply Path.
  - intros (y & Round & Rest).
    apply (letter_decomposition n y (pred hops) h); [easy | | lia | easy].
    apply (letter_round (fun _ => True) n x y Round); [|whole | easy]. intros d e ? ? Wants _.
    assert (Asks : looks_up (x d)) by (eexists; eassumption).
    destruct (Proper d) as (_ & t' & Defined); [whole|]. pose proof Defined as Only.
    unfold retrieves in Only. rewrite Wants in Only. apply proj2 in Only.
    assert (x e = t') as <- by (apply Only; lia).
    split; [easy|]. split; [apply (Proper e); whole|]. intros i Inside.
    destruct (classic (looks_up (x i))) as [Pointer|Target].
    + destruct (Proper i Inside) as (_ & u & Found). rewrite (proj1 (Round i Inside) u Found).
      destruct (retrieved_is_first n x i u Pointer Found) as (j & ? & <- & Same). intros.
      destruct (Z_le_dec d j); [apply Only | symmetry; apply Same]; easy || lia.
    + rewrite (round_keeps_targets n x y i) by easy. apply Only.
      pose proof (Ordered d i ltac:(whole) Inside Asks Target). whole.
Qed.

(** Goals about every place of a short input. *)
Ltac every_place d :=
  assert (d = 0 \/ d = 1 \/ d = 2 \/ d = 3)%Z as [-> | [-> | [-> | ->]]] by whole; try whole.

Ltac matches_at place :=
  split; [exists place; split; [lia | easy] | let e := fresh in intros e ?; every_place e; easy].

Theorem a_round_can_end_properness : Statements.a_round_can_end_properness.
Proof.
  red. intros x.
  assert (Last : retrieves 4 x 0 (x 2%Z)) by matches_at 2%Z.
  assert (Second : retrieves 4 x 2 (x 3%Z)) by matches_at 3%Z.
  split.
  - intros d ?. every_place d; (split; [now compute | eauto]); now eexists.
  - intros y Round Proper. destruct (Proper 0%Z) as (_ & t & Defined); [whole|].
    unfold retrieves in Defined. rewrite (proj1 (Round 0%Z ltac:(whole)) _ Last) in Defined.
    destruct Defined as (_ & Only). pose proof (Only 1%Z ltac:(lia)) as One.
    specialize (Only 3%Z ltac:(lia)).
    rewrite (round_keeps_targets 4 x y) in One, Only by (easy || whole || now intros []).
    rewrite <- One in Only by easy. now specialize (Only eq_refl).
Qed.
