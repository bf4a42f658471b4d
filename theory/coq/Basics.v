(** Indicators, sums and extremes, and a few tactics. *)

From Coq Require Export Lra Lia Psatz Classical_Prop.
From Ropeproof Require Export Definitions.
From Ropeproof Require Statements.

(** Linear arithmetic on whole numbers. *)
Ltac whole := unfold within in *; Z.div_mod_to_equations; lia.

Ltac push_casts :=
  repeat (rewrite plus_IZR in * || rewrite minus_IZR in * || rewrite mult_IZR in *
          || rewrite opp_IZR in * ).

(** Show an inequality between whole numbers, and add it as one between reals. *)
Tactic Notation "cast" constr(a) constr(b) :=
  let H := fresh "Cast" in
  assert (H : IZR a <= IZR b) by (apply IZR_le; whole);
  repeat (rewrite plus_IZR in H || rewrite minus_IZR in H || rewrite mult_IZR in H).

Ltac split_indicators := unfold indicator; repeat destruct decide.

Ltac split_equalities :=
  repeat match goal with |- context [Z.eq_dec ?a ?b] => destruct (Z.eq_dec a b) end.

(** * Indicators *)

Lemma indicator_true (P : Prop) : P -> indicator P = 1.
Proof. now split_indicators. Qed.

Lemma indicator_false (P : Prop) : ~ P -> indicator P = 0.
Proof. now split_indicators. Qed.

Lemma indicator_range P : 0 <= indicator P <= 1.
Proof. split_indicators; lra. Qed.

Lemma indicator_le (P Q : Prop) : (P -> Q) -> indicator P <= indicator Q.
Proof. split_indicators; intros; lra || tauto. Qed.

(** * Sums *)

Lemma total_empty n f : (n <= 0)%Z -> total n f = 0.
Proof. intros. unfold total. now replace (Z.to_nat n) with O by lia. Qed.

Lemma total_succ n f : (0 <= n)%Z -> total (Z.succ n) f = total n f + f n.
Proof.
  intros. unfold total. rewrite Z2Nat.inj_succ, seq_S, map_app, fold_right_app by easy.
  simpl. rewrite Z2Nat.id by easy.
  induction (map _ _) as [|x l IH]; simpl; [|rewrite IH]; ring.
Qed.

Lemma length_induction (P : Z -> Prop) :
  (forall n, (n <= 0)%Z -> P n) -> (forall n, (0 <= n)%Z -> P n -> P (Z.succ n)) -> forall n, P n.
Proof.
  intros Empty Step n. destruct (Z_le_gt_dec n 0); auto.
  apply natlike_ind; auto with zarith.
Qed.

Lemma total_le n f g : (forall d, within n d -> f d <= g d) -> total n f <= total n g.
Proof.
  induction n using length_induction; intros Below.
  - rewrite !total_empty by easy. lra.
  - rewrite !total_succ by easy.
    apply Rplus_le_compat; [apply IHn; intros|]; apply Below; whole.
Qed.

Lemma total_ext n f g : (forall d, within n d -> f d = g d) -> total n f = total n g.
Proof. intros Same. apply Rle_antisym; apply total_le; intros; rewrite Same by easy; lra. Qed.

Lemma total_plus n f g : total n (fun d => f d + g d) = total n f + total n g.
Proof. unfold total. induction (seq _ _); simpl; lra. Qed.

Lemma total_scaled n c f : total n (fun d => c * f d) = c * total n f.
Proof. unfold total. induction (seq _ _) as [|d l IH]; simpl; [|rewrite IH]; ring. Qed.

Lemma total_constant (n : Z) c : (0 <= n)%Z -> total n (fun _ => c) = n * c.
Proof.
  induction n using length_induction; intros.
  - replace n with 0%Z by lia. rewrite total_empty by easy. ring.
  - rewrite total_succ, IHn, succ_IZR by easy. ring.
Qed.

Lemma total_zero n f : (forall d, within n d -> f d = 0) -> total n f = 0.
Proof.
  intros Zero. rewrite (total_ext _ _ (fun _ => 0 * 0)), total_scaled; [ring|].
  intros. rewrite Zero by easy. ring.
Qed.

Lemma total_nonneg n f : (forall d, within n d -> 0 <= f d) -> 0 <= total n f.
Proof. intros. rewrite <- (total_zero n (fun _ => 0)) by easy. now apply total_le. Qed.

Lemma total_single n f s :
  within n s -> (forall d, within n d -> d <> s -> f d = 0) -> total n f = f s.
Proof.
  induction n using length_induction; intros Inside Zero; [whole|].
  rewrite total_succ by easy. destruct (Z.eq_dec s n) as [->|].
  - rewrite total_zero; [ring|]. intros. apply Zero; whole.
  - rewrite IHn, (Zero n); [ring | whole .. |]. intros. apply Zero; whole.
Qed.

Lemma total_without n f s :
  within n s -> total n f = f s + total n (fun d => indicator (d <> s) * f d).
Proof.
  intros. replace (f s) with (total n (fun d => indicator (d = s) * f d)).
  - rewrite <- total_plus. apply total_ext. intros. split_indicators; lra || tauto.
  - rewrite (total_single _ _ s), indicator_true; [ring | easy .. |].
    intros. rewrite indicator_false by easy. ring.
Qed.

Lemma total_pair n f d e : within n d -> within n e -> d <> e ->
  total n f = f d + f e + total n (fun i => indicator (i <> e) * (indicator (i <> d) * f i)).
Proof.
  intros. rewrite (total_without _ _ d), (total_without _ _ e), (indicator_true (e <> d)) by auto.
  ring.
Qed.

Lemma total_ge_one n f s : (forall d, within n d -> 0 <= f d) -> within n s -> f s <= total n f.
Proof.
  intros Nonneg Inside. rewrite (total_without _ _ s Inside).
  enough (0 <= total n (fun d => indicator (d <> s) * f d)) by lra.
  apply total_nonneg. intros d ?%Nonneg. split_indicators; lra.
Qed.

Lemma total_ge_two n f d e : (forall i, within n i -> 0 <= f i) ->
  within n d -> within n e -> d <> e -> f d + f e <= total n f.
Proof.
  intros Nonneg **. rewrite (total_pair _ _ d e) by easy.
  rewrite <- (Rplus_0_r (f d + f e)) at 1. apply Rplus_le_compat_l, total_nonneg.
  intros i ?%Nonneg. split_indicators; lra.
Qed.

Lemma total_longer k n f : (forall d, 0 <= f d) -> (0 <= k <= n)%Z -> total k f <= total n f.
Proof.
  intros Nonneg. induction n using length_induction; intros.
  - replace k with n by lia. lra.
  - destruct (Z.eq_dec k (Z.succ n)) as [->|]; [lra|].
    rewrite total_succ by easy. specialize (Nonneg n). specialize (IHn ltac:(lia)). lra.
Qed.

(** * Extremes *)

Section Extremes.
  Context {T : Type} (S : T -> Prop).

  Lemma greatest_is_lub f t limit : S t -> (forall u, S u -> f u <= limit) ->
    is_lub (fun y => exists u, S u /\ y = f u) (greatest S f).
  Proof.
    intros. unfold greatest. destruct (decide (bound _)) as [|[]].
    - destruct decide as [|[]]; [apply proj2_sig | eauto].
    - exists limit. intros y (u & ? & ->). auto.
  Qed.

  Lemma greatest_le f t limit : S t -> (forall u, S u -> f u <= limit) -> greatest S f <= limit.
  Proof. intros. eapply greatest_is_lub; eauto. intros y (u & ? & ->). auto. Qed.

  Lemma greatest_ge f t limit : S t -> (forall u, S u -> f u <= limit) -> f t <= greatest S f.
  Proof. intros. eapply greatest_is_lub; eauto. Qed.

  Lemma greatest_eq f t : S t -> (forall u, S u -> f u <= f t) -> greatest S f = f t.
  Proof. intros. apply Rle_antisym; eauto using greatest_le, greatest_ge. Qed.

  Lemma least_ge f t limit : S t -> (forall u, S u -> limit <= f u) -> limit <= least S f.
  Proof.
    intros ? Above. unfold least. enough (greatest S (fun u => - f u) <= - limit) by lra.
    apply (greatest_le _ t); [easy|]. intros u ?%Above. lra.
  Qed.

  Lemma least_le f t limit : S t -> (forall u, S u -> limit <= f u) -> least S f <= f t.
  Proof.
    intros ? Above. unfold least. enough (- f t <= greatest S (fun u => - f u)) by lra.
    apply (greatest_ge (fun u => - f u) t (- limit)); [easy|]. intros u ?%Above. lra.
  Qed.

  Lemma least_eq f t : S t -> (forall u, S u -> f t <= f u) -> least S f = f t.
  Proof. intros. apply Rle_antisym; eauto using least_le, least_ge. Qed.
End Extremes.

Lemma argmax n (S : Z -> Prop) f s : S s -> (forall d, S d -> within n d) ->
  exists top, S top /\ forall d, S d -> f d <= f top.
Proof.
  revert S s. induction n using length_induction; intros S s Member Inside.
  - apply Inside in Member. whole.
  - destruct (classic (exists d, S d /\ d <> n)) as [(d & Earlier)|None].
    + destruct (IHn (fun d => S d /\ d <> n) d Earlier) as (top & (? & _) & Top).
      { intros e (?%Inside & ?). whole. }
      destruct (classic (S n /\ f top < f n)) as [(? & ?)|Lower].
      * exists n. split; [easy|]. intros e ?. destruct (Z.eq_dec e n) as [->|]; [lra|].
        specialize (Top e ltac:(easy)). lra.
      * exists top. split; [easy|]. intros e ?. destruct (Z.eq_dec e n) as [->|]; auto.
        apply Rnot_lt_le. tauto.
    + assert (Only : forall d, S d -> d = n) by (intros d ?; apply NNPP; eauto).
      exists s. split; [easy|]. intros d ->%Only. rewrite (Only s Member). lra.
Qed.

Lemma greatest_attained n (S : Z -> Prop) f s : S s -> (forall d, S d -> within n d) ->
  exists top, S top /\ greatest S f = f top /\ forall d, S d -> f d <= f top.
Proof.
  intros Member Inside. destruct (argmax n S f s Member Inside) as (top & ? & ?).
  eauto using greatest_eq.
Qed.

Lemma least_attained n (S : Z -> Prop) f s : S s -> (forall d, S d -> within n d) ->
  exists low, S low /\ least S f = f low /\ forall d, S d -> f low <= f d.
Proof.
  intros Member Inside. destruct (argmax n S (fun d => - f d) s Member Inside) as (low & ? & Top).
  assert (forall d, S d -> f low <= f d) by (intros d ?%Top; lra). eauto using least_eq.
Qed.

(** * Leads *)

(** A lead is that of the top chosen position e over the top other one, d. *)
Lemma lead_attained n l (chosen : Z -> Prop) e0 d0 :
  within n e0 -> chosen e0 -> within n d0 -> ~ chosen d0 ->
  exists e d, (within n e /\ chosen e) /\ (within n d /\ ~ chosen d) /\ lead n l chosen = l e - l d
    /\ (forall i, within n i -> chosen i -> l i <= l e)
    /\ (forall i, within n i -> ~ chosen i -> l i <= l d).
Proof.
  intros. unfold lead.
  destruct (greatest_attained n (fun d => within n d /\ chosen d) l e0) as (e & ? & -> & ?);
    [easy.. |].
  destruct (greatest_attained n (fun d => within n d /\ ~ chosen d) l d0) as (d & ? & -> & ?);
    [easy.. |].
  exists e, d. auto 8.
Qed.

Lemma lead_of_one n l (chosen : Z -> Prop) e :
  (2 <= n)%Z -> within n e -> (forall d, within n d -> chosen d <-> d = e) ->
  exists d, within n d /\ d <> e /\ lead n l chosen = l e - l d /\
    forall i, within n i -> i <> e -> l i <= l d.
Proof.
  intros ? ? Only. set (other := (if Z.eq_dec e 0 then 1 else 0)%Z).
  assert (within n other /\ other <> e) as [] by (unfold other; split_equalities; whole).
  destruct (lead_attained n l chosen e other) as (e' & d & (? & E) & (? & Rival) & ? & _ & Top);
    rewrite ?Only; try easy.
  rewrite Only in E, Rival by easy. subst e'. exists d. repeat (split; [easy|]).
  intros. apply Top; now rewrite ?Only.
Qed.

Lemma top_gap_attained n l : (2 <= n)%Z ->
  exists e, within n e /\ forall d, within n d -> d <> e -> top_gap n l <= l e - l d.
Proof.
  intros. unfold top_gap.
  destruct (greatest_attained n (within n) (fun e => lead n l (eq e)) 0%Z) as (e & ? & -> & _);
    [whole | easy |].
  destruct (lead_of_one n l (eq e) e) as (second & ? & ? & -> & Top); [easy.. |].
  exists e. split; [easy|]. intros d ? ?. specialize (Top d ltac:(easy) ltac:(easy)). lra.
Qed.

Lemma top_gap_ge n l e gap : (2 <= n)%Z -> within n e ->
  (forall d, within n d -> d <> e -> gap <= l e - l d) -> gap <= top_gap n l.
Proof.
  intros ? Inside Ahead. unfold top_gap.
  destruct (greatest_attained n (within n) (fun e => lead n l (eq e)) e) as (top & _ & -> & Top);
    [easy.. |].
  eapply Rle_trans; [|apply (Top e Inside)].
  destruct (lead_of_one n l (eq e) e) as (second & ? & ? & -> & _); auto. easy.
Qed.
