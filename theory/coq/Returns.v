(** D θ K: how closely the first K multiples of θ return to a whole turn. *)

From Ropeproof Require Export Angles.

Lemma D_attained θ K : (1 <= K)%Z -> exists t, (1 <= t <= K)%Z /\ D θ K = 1 - cos (t * θ).
Proof.
  intros.
  destruct (least_attained (K + 1) (fun t => 1 <= t <= K)%Z (fun t => 1 - cos (t * θ)) 1%Z)
    as (t & ? & ? & _); [lia | intros; whole | eauto].
Qed.

Lemma D_le θ K t : (1 <= t <= K)%Z -> D θ K <= 1 - cos (t * θ).
Proof.
  intros. apply (least_le _ (fun t : Z => 1 - cos (t * θ)) t 0); [easy|].
  intros u _. pose proof (cos_at_most_one (u * θ)). lra.
Qed.

Lemma D_falls θ K L : (1 <= K <= L)%Z -> D θ L <= D θ K.
Proof. intros. destruct (D_attained θ K) as (t & ? & ->); [|apply D_le]; lia. Qed.

Lemma D_nonneg θ K : (1 <= K)%Z -> 0 <= D θ K.
Proof. intros (t & _ & ->)%(D_attained θ). pose proof (cos_at_most_one (t * θ)). lra. Qed.

Lemma D_positive θ K : (1 <= K)%Z -> untied θ (K + 1) -> 0 < D θ K.
Proof.
  intros (t & ? & ->)%(D_attained θ) Untied.
  pose proof (cos_below_one (t * θ) (Untied t ltac:(lia))). lra.
Qed.

(** * Best approximation *)

(** (t, k) is a whole combination of (q, p) and (q', p'), with coefficients of opposite signs. *)
Lemma no_closer_return θ (p q p' q' t k : Z) :
  let a := q * θ - 2 * PI * p in let b := q' * θ - 2 * PI * p' in
  Z.abs (p' * q - p * q') = 1%Z -> a * b <= 0 -> (1 <= q)%Z -> (1 <= t < q')%Z ->
  Rabs a <= Rabs (t * θ - 2 * PI * k).
Proof.
  intros a b Unimodular Opposite ? ?.
  assert (exists u w, t = u * q + w * q' /\ k = u * p + w * p')%Z as (u & w & Et & Ek).
  { set (e := (p' * q - p * q')%Z) in *. assert (Square : (e * e = 1)%Z) by nia.
    exists (e * (t * p' - k * q'))%Z, (e * (k * q - t * p))%Z.
    split; (etransitivity; [symmetry; apply Z.mul_1_l|]); rewrite <- Square; unfold e; ring. }
  replace (t * θ - _) with (u * a + w * b) by (unfold a, b; rewrite Et, Ek; push_casts; ring).
  assert (1 <= u * u /\ u * w <= 0) as (? & ?).
  { rewrite <- !mult_IZR. clear Unimodular Ek.
    assert (1 <= u /\ w <= 0 \/ u <= -1 /\ 0 <= w)%Z by (destruct (Z_le_dec w 0); nia).
    split; apply IZR_le; nia. }
  apply Rsqr_le_abs_0. clearbody a b. assert (0 <= (u * w) * (a * b)) by nra.
  pose proof (Rle_0_sqr a). pose proof (Rle_0_sqr (w * b)). unfold Rsqr in *. nra.
Qed.

Theorem closest_return : Statements.closest_return.
Proof.
  intros θ p q p' q' K Unimodular Opposite ? ?. apply Rle_antisym; [now apply D_le|].
  destruct (D_attained θ K) as (t & ? & ->); [lia|].
  enough (cos (t * θ) <= cos (q * θ)) by lra.
  rewrite <- (cos_turns (q * θ) p), <- (cos_abs (_ - _)). apply cos_away; [apply Rabs_pos|].
  intros k. apply (no_closer_return θ p q p' q'); auto; lia.
Qed.

(** * Pigeonhole *)

(** Every real lies between two neighbours among the fractions of denominator up to K. *)
Lemma farey_neighbours (x : R) K : (1 <= K)%Z -> exists p q p' q' : Z,
  (1 <= q <= K /\ 1 <= q' <= K /\ K < q + q' /\ p' * q - p * q' = 1)%Z /\
  p <= q * x /\ q' * x <= p'.
Proof.
  revert K. apply Z.le_ind; [now intros ? ? -> | |].
  - exists (up x - 1)%Z, 1%Z, (up x), 1%Z. push_casts. destruct (archimed x). split; [lia | lra].
  - intros K ? (p & q & p' & q' & ? & ? & ?).
    destruct (Z_lt_dec (Z.succ K) (q + q')); [|destruct (Rle_dec (p + p') ((q + q') * x))].
    + exists p, q, p', q'. split; [lia | lra].
    + exists (p + p')%Z, (q + q')%Z, p', q'. push_casts. split; [lia | lra].
    + exists p, q, (p + p')%Z, (q + q')%Z. push_casts. split; [lia | lra].
Qed.

Lemma dirichlet (x : R) (K : Z) : (1 <= K)%Z ->
  exists t k : Z, (1 <= t <= K)%Z /\ Rabs (t * x - k) * (K + 1) <= 1.
Proof.
  intros (p & q & p' & q' & (? & ? & ? & Unimodular) & ? & ?)%(farey_neighbours x).
  cast (K + 1)%Z (q + q')%Z. cast 1%Z q. cast 1%Z q'.
  apply (f_equal IZR) in Unimodular. push_casts.
  destruct (Rle_dec (q * x - p) (p' - q' * x)).
  - exists q, p. split; [easy|]. rewrite Rabs_pos_eq; nra.
  - exists q', p'. split; [easy|]. rewrite Rabs_left1; nra.
Qed.

Lemma D_le_arc θ K : (1 <= K)%Z -> D θ K <= 1 - cos (ω (K + 1)).
Proof.
  intros Some. destruct (dirichlet (θ / (2 * PI)) K Some) as (t & k & Inside & Close).
  destruct (arc_of_two (K + 1)) as (? & Turn); [lia|]. rewrite plus_IZR in Turn.
  apply Rle_trans with (1 := D_le θ K t Inside). cast 1%Z K.
  rewrite <- (cos_turns (t * θ) k), <- cos_abs.
  replace (t * θ - _) with (2 * PI * (t * (θ / (2 * PI)) - k)) by (field; lra).
  rewrite Rabs_mult, (Rabs_pos_eq (2 * PI)) by lra.
  pose proof (Rabs_pos (t * (θ / (2 * PI)) - k)). set (miss := Rabs _) in *.
  assert (2 * PI * miss <= ω (K + 1)) by (rewrite <- Turn; nra).
  apply Rplus_le_compat_l, Ropp_le_contravar, cos_decr_1; nra.
Qed.

Theorem pigeonhole : Statements.pigeonhole.
Proof.
  intros θ K Some step. cast 1%Z K.
  assert (Step : step = ω (K + 1)) by (unfold step, ω; now push_casts).
  repeat split.
  - apply Rmin_glb; [|rewrite Step; now apply D_le_arc].
    rewrite <- (Rmult_1_l θ) at 2. apply D_le. lia.
  - apply Rle_trans with (1 := drop_le_square step). right. unfold step. field. lra.
  - rewrite (closest_return step 0%Z 1%Z 1%Z (K + 1)%Z); [now rewrite Rmult_1_l | lia | | lia..].
    right. unfold step. push_casts. field. lra.
Qed.
