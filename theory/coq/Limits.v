(** Floors and ceilings on the gaps of Index and Retrieval, in the forms that exported proofs
    use. *)

From Ropeproof Require Export IndexGaps RetrievalGaps Waves.

(** * Index, whose gaps are D θ K *)

Lemma D_floor (sign p q p' q' : Z) θ K :
  (Z.abs (p' * q - p * q') = 1 /\ Z.abs sign = 1 /\ 1 <= q /\ 1 <= K < q')%Z ->
  0 <= sign * (q * θ - 2 * PI * p) -> 0 <= sign * (2 * PI * p' - q' * θ) ->
  1 - cos (q * θ) <= D θ K.
Proof.
  intros (? & ? & ? & ?) One Other. destruct (D_attained θ K) as (t & ? & ->); [lia|].
  enough (cos (t * θ) <= cos (q * θ)) by lra.
  rewrite <- (cos_turns (q * θ) p), <- (cos_abs (_ - _)). apply cos_away; [apply Rabs_pos|].
  intros k. apply (no_closer_return θ p q p' q'); try lia.
  assert (sign = 1 \/ sign = -1)%Z as [-> | ->] by lia; nra.
Qed.

Lemma D_ceiling (points parts : Z) θ K : (0 < parts /\ 2 * parts <= points <= parts * (K + 1))%Z ->
  D θ K <= 1 - cos (2 * PI * parts / points).
Proof.
  intros. assert (1 <= K)%Z by nia. apply Rle_trans with (1 := D_le_arc θ K ltac:(easy)).
  destruct (arc_of_two (K + 1)) as (? & Turn); [lia|]. rewrite plus_IZR in Turn.
  cast 1%Z parts. cast (2 * parts)%Z points. cast points (parts * (K + 1))%Z.
  assert (2 * PI * parts / points * points = 2 * PI * parts) by (field; lra).
  set (step := _ / _) in *. assert (step <= PI) by nra.
  assert (ω (K + 1) <= step) by (apply Rmult_le_reg_r with points; nra).
  apply Rplus_le_compat_l, Ropp_le_contravar, cos_decr_1; lra.
Qed.

Lemma root_is_irrational Δ root t : (0 <= root /\ root * root < Δ < (root + 1) * (root + 1))%Z ->
  (0 <= t)%Z -> forall k, (0 < t -> Δ * t * t <> k * k)%Z.
Proof.
  intros Between. revert t. apply (Zlt_0_ind (fun t => forall k, 0 < t -> Δ * t * t <> k * k)%Z).
  intros t IH _ k ? Square. rewrite <- (Z.abs_square k) in Square. pose proof (Z.abs_nonneg k).
  set (j := Z.abs k) in *. clearbody j. assert (0 < t * t)%Z by nia.
  assert (root * t < j)%Z by (apply Z.square_lt_simpl_nonneg; nia).
  assert (j < (root + 1) * t)%Z by (apply Z.square_lt_simpl_nonneg; nia).
  apply (IH (j - root * t)%Z ltac:(lia) (Δ * t - root * j)%Z); [lia|].
  assert (Zero : ((Δ - root * root) * (Δ * t * t - j * j) = 0)%Z) by (rewrite Square; ring). lia.
Qed.

(** Liouville: if θ/2π is a root of ax² + bx + c, then |ap² + bpt + ct²| is at least 1. *)
Lemma D_floor_quadratic (a b c Δ root n : Z) θ K :
  (0 < a /\ Δ = b * b - 4 * a * c /\ 1 <= K <= n)%Z ->
  (0 <= root /\ root * root < Δ < (root + 1) * (root + 1))%Z ->
  a * (θ / (2 * PI)) ^ 2 + b * (θ / (2 * PI)) + c = 0 ->
  1 - cos (2 * PI / (n * sqrt Δ + a)) <= D θ K.
Proof.
  intros (? & Discriminant & ?) Between Root. pose proof PI_RGT_0. set (α := θ / _) in *.
  destruct (D_attained θ K) as (t & ? & ->); [lia|]. cast 1%Z a. cast 1%Z t. cast t n.
  assert (Slope : sqrt Δ = Rabs (2 * a * α + b)).
  { rewrite <- sqrt_Rsqr_abs, Discriminant. push_casts. f_equal. unfold Rsqr. nra. }
  pose proof (sqrt_pos Δ). set (spread := n * sqrt Δ + a).
  assert (1 <= spread) by (unfold spread; nra).
  assert (2 * PI / spread * spread = 2 * PI) by (field; lra).
  apply Rplus_le_compat_l, Ropp_le_contravar, cos_away; [nra|]. intros p.
  replace (t * θ - _) with (2 * PI * (t * α - p)) by (unfold α; field; lra).
  rewrite Rabs_mult, (Rabs_pos_eq (2 * PI)) by lra. set (miss := t * α - p).
  enough (1 <= Rabs miss * spread) by (apply Rmult_le_reg_r with spread; nra).
  assert (Form : 1 <= Rabs (a * p * p + b * p * t + c * t * t)%Z).
  { rewrite <- abs_IZR. apply IZR_le.
    pose proof (root_is_irrational Δ root t Between ltac:(lia) (2 * a * p + b * t)%Z ltac:(lia))
      as Never.
    enough (a * p * p + b * p * t + c * t * t <> 0)%Z by lia. contradict Never. subst Δ.
    apply (f_equal (Z.mul (4 * a))) in Never. lia. }
  replace (IZR (_ + _)) with (miss * (a * miss - t * (2 * a * α + b))) in Form
    by (push_casts; replace (IZR c) with (- a * α ^ 2 - b * α) by lra; unfold miss; ring).
  rewrite Rabs_mult in Form. destruct (Rle_dec 1 (Rabs miss)); [nra|]. pose proof (Rabs_pos miss).
  enough (Rabs (a * miss - t * (2 * a * α + b)) <= spread) by nra.
  apply Rle_trans with (1 := Rabs_triang _ _).
  rewrite Rabs_Ropp, !Rabs_mult, <- Slope, (Rabs_pos_eq a), (Rabs_pos_eq t) by lra. unfold spread.
  nra.
Qed.

(** * Retrieval *)

Lemma worst_ceiling (e k d : Z) θ m A n :
  (1 <= m /\ 0 < k < A /\ 0 <= e < n /\ 0 <= d < n /\ d <> e)%Z ->
  retrieval_worst θ m A n <= cos (e * θ) - cos (k * ω A + d * θ).
Proof. intros. apply worst_le_call; simpl; whole. Qed.

Lemma worst_floor_of_cosines θ m A n : (1 <= m /\ 2 <= A /\ 2 <= n)%Z ->
  -2 <= retrieval_worst θ m A n.
Proof.
  intros. apply worst_ge; try lia. intros e k d _. unfold code.
  pose proof (COS_bound (e * θ)). pose proof (cos_at_most_one (k * ω A + d * θ)). lra.
Qed.

Definition letter_wave (scale A k : Z) := Wave 0 scale (k * (scale / A)) 0.

Lemma letter_fits θ scale A k : (0 < scale /\ 0 < A /\ scale mod A = 0)%Z ->
  fits θ scale (code θ A k) (letter_wave scale A k).
Proof.
  intros (? & ? & (part & ->)%Z.mod_divide); [|lia]. split; [simpl; lia|]. intros d. simpl.
  assert (0 < part)%Z by nia. cast 1%Z part. cast 1%Z A. rewrite Z.div_mul by lia.
  replace (angle _ _) with (k * ω A) by (unfold angle, ω; push_casts; field; lra).
  apply Rabs_le. unfold code. lra.
Qed.

Lemma worst_floor θ scale turn (cuts : list Z) (last limit : Z) m A n :
  measures θ scale turn -> (1 <= m /\ 2 <= A /\ 2 <= n <= last + 1)%Z ->
  ((scale mod A =? 0)%Z &&
   leads scale turn (fun _ => [letter_wave scale A 0])
     (fun _ => map (fun k => letter_wave scale A (Z.of_nat k)) (seq 1 (Z.to_nat A - 1)))
     (cut_up 0 cuts (Some last)) limit)%bool = true ->
  limit / scale <= retrieval_worst θ m A n.
Proof.
  intros Measured ? (?%Z.eqb_eq & Leads)%andb_prop. pose proof (proj1 Measured).
  apply worst_ge; try lia. intros e k d (? & ? & ? & ?). rewrite <- (code_of_match θ A).
  destruct (cut_up_covers cuts (Some last) e 0) as (c & ? & ?); [split; simpl; whole|].
  destruct (cut_up_covers cuts (Some last) d 0) as (c' & ? & ?); [split; simpl; whole|].
  apply (leads_sound θ _ _ Measured _ _ _ _ _ _ c c' e d Leads); try easy; try whole;
    eexists; (split; [apply letter_fits; lia|]); [now left|].
  apply in_map_iff. exists (Z.to_nat k). rewrite in_seq, Z2Nat.id; split || idtac; easy || lia.
Qed.

Lemma best_ceiling (d i : Z) θ m A n : (1 <= m /\ 1 <= A /\ 1 <= d < n)%Z ->
  Rabs (d * θ - PI - i * ω A) <= ω A / 2 ->
  retrieval_best θ m A n <= 1 + cos (d * θ - PI - i * ω A).
Proof.
  intros ? Near. apply Rle_trans with (1 :=
    retrieval_best_le θ m A n d ltac:(lia) ltac:(lia) ltac:(lia)).
  destruct (lowest_eq A i (d * θ - PI - i * ω A) (d * θ)) as (-> & _); [lia | ring | | lra].
  revert Near. split_Rabs; lra.
Qed.

Lemma best_floor_of_letters θ m A n : (1 <= m /\ 1 <= A /\ 2 <= n)%Z ->
  1 + cos (ω A / 2) <= retrieval_best θ m A n.
Proof.
  intros. destruct (retrieval_best_attained θ m A n) as (d & _ & -> & _); try lia.
  pose proof (lowest_attained A (d * θ) ltac:(lia)). lra.
Qed.

(** The lowest logit peaks where Adθ + (A + 1)π is a whole turn. *)
Lemma best_floor θ (scale turn last clear : Z) m (A : Z) n :
  measures (A * θ) scale turn -> (1 <= m /\ 1 <= A /\ 2 <= n <= last + 1 /\ 0 <= clear)%Z ->
  (Z.even scale && (clear <=? clearance scale turn ((A + 1) * (scale / 2)) (1,
    Some last)))%Z%bool = true ->
  1 + cos ((PI - 2 * PI * clear / scale) / A) <= retrieval_best θ m A n.
Proof.
  intros Measured ? ((half & Twice)%Z.even_spec & Clear%Z.leb_le%IZR_le)%andb_prop.
  pose proof (proj1 Measured). destruct (arc A) as ((Arc & ?) & Turn); [lia|].
  destruct (retrieval_best_attained θ m A n) as (d & ? & -> & _); try lia.
  pose proof (nearest_multiple (ω A) (d * θ - PI) Arc) as Near. set (i := steps _ _) in *.
  set (r := _ - _ * i) in *.
  destruct (lowest_eq A i r (d * θ)) as (-> & _); [lia | unfold r; ring | easy |].
  cast 1%Z A. cast 1%Z half. cast 1%Z scale. cast 0%Z clear.
  set (δ := 2 * PI * clear / scale). assert (δ * scale = 2 * PI * clear) by (unfold δ; field; lra).
  assert (Away : forall k : Z, δ <= Rabs (A * r + PI - 2 * PI * k)).
  { intros k. pose proof (clearance_sound _ _ _ Measured ((A + 1) * (scale / 2)) (1%Z, Some last) d
                            (k + i + A) ltac:(lia) ltac:(split; simpl; lia)) as Far.
    replace (angle _ (_ * _) + _ - _) with (A * r + PI - 2 * PI * k) in Far.
    - apply Rle_trans with (2 := Far), Rmult_le_compat_r; [left; apply Rinv_0_lt_compat|]; nra.
    - replace (scale / 2)%Z with half by whole. unfold angle, r, ω. rewrite Twice. push_casts.
      field. lra. }
  assert (- PI <= A * r <= PI) by (split; nra). assert (0 <= δ) by nra.
  assert (A * Rabs r <= PI - δ) by (generalize (Away 0%Z) (Away 1%Z); split_Rabs; lra).
  assert ((PI - δ) / A * A = PI - δ) by (field; lra). pose proof (Rabs_pos r).
  enough (cos ((PI - δ) / A) <= cos (Rabs r)) by (rewrite cos_abs in *; lra).
  set (y := _ / A) in *. assert (Rabs r <= y) by nra. apply cos_decr_1; nra.
Qed.
