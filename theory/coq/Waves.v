(** Bounds on c + r cos(φ + dθ) over a range of distances, by computing with whole numbers.

    Reals are counted in units of 1/scale, and angles in units of a turn/scale. *)

From Bignums Require Import BigZ.
From Interval Require Import Specific_bigint Specific_ops Float_full Interval Xreal Basic.
From Ropeproof Require Export Angles.

Module F := SpecificFloat BigIntRadix2.
Module I := FloatIntervalFull F.

(** * The least of (start + step x) mod size over 0 ≤ x ≤ most, by a descent like Euclid's *)

Fixpoint least_residue (fuel : nat) (start step size most : bigZ) : bigZ :=
  match fuel with
  | O => 0
  | S fuel =>
      let start := start mod size in let step := step mod size in
      let wraps := (start + step * most) / size in
      if (step =? 0) || (wraps =? 0) then start
      else if size <? 2 * step then least_residue fuel (start + step * most) (- step) size most
      else BigZ.min start (least_residue fuel (start - size) (- size) step (wraps - 1))
  end%bigZ%bool.

Local Notation "[ x ]" := (BigZ.to_Z x).

Lemma least_residue_le fuel : forall start step size most x y,
  (0 < [size] -> 0 <= x <= [most] -> 0 <= [start] + [step] * x - [size] * y ->
   [least_residue fuel start step size most] <= [start] + [step] * x - [size] * y)%Z.
Proof.
  induction fuel as [|fuel IH]; intros start step size most x y Size Inside; [easy|].
  cbn [least_residue]. set (b := (start mod size)%bigZ). set (a := (step mod size)%bigZ).
  set (wraps := (_ / size)%bigZ).
  assert (0 <= [b] < [size] /\ 0 <= [a] < [size])%Z
    by (unfold a, b; rewrite !BigZ.spec_modulo; split; now apply Z.mod_pos_bound).
  assert (exists z, [start] + [step] * x - [size] * y = [b] + [a] * x - [size] * z)%Z as (z & ->).
  { exists (y - [start] / [size] - [step] / [size] * x)%Z. unfold a, b.
    rewrite !BigZ.spec_modulo, !Z.mod_eq by lia. ring. }
  intros Above. assert (Wraps : (z <= [wraps])%Z).
  { unfold wraps. rewrite BigZ.spec_div, BigZ.spec_add, BigZ.spec_mul.
    apply Z.div_le_lower_bound; nia. }
  clearbody a b wraps. rewrite !BigZ.spec_eqb. change [0%bigZ] with 0%Z.
  destruct (Z.eqb_spec [a] 0) as [Still|]; [assert (z <= 0)%Z by nia; simpl; nia|].
  destruct (Z.eqb_spec [wraps] 0); [simpl; nia|]. cbn [orb]. destruct (_ <? _)%bigZ.
  - eapply Z.le_trans; [apply IH with (x := ([most] - x)%Z) (y := z)|];
      rewrite ?BigZ.spec_add, ?BigZ.spec_mul, ?BigZ.spec_opp; lia.
  - rewrite BigZ.spec_min. destruct (Z_le_dec z 0); [nia|]. apply Z.min_le_iff. right.
    eapply Z.le_trans; [apply IH with (x := (z - 1)%Z) (y := (- x)%Z)|];
      rewrite ?BigZ.spec_sub, ?BigZ.spec_opp; change [1%bigZ] with 1%Z; lia.
Qed.

(** * Cells of distances *)

(** The first distance, and the last one if there is one. *)
Definition cell : Type := Z * option Z.

Definition holds (c : cell) (d : Z) : Prop :=
  (fst c <= d)%Z /\ match snd c with Some last => (d <= last)%Z | None => True end.

Definition is_point (c : cell) (d : Z) : bool :=
  match c with (first, Some last) => (first =? d) && (last =? d) | _ => false end%Z%bool.

Lemma point_holds c d e : is_point c d = true -> holds c e -> e = d.
Proof. destruct c as (first, [last|]); unfold holds; simpl; lia. Qed.

(** Each cut becomes a cell of its own. *)
Fixpoint cut_up (first : Z) (cuts : list Z) (last : option Z) : list cell :=
  let span final := if (final <? first)%Z then nil else (first, Some final) :: nil in
  match cuts with
  | nil => match last with Some final => span final | None => (first, None) :: nil end
  | cut :: cuts => span (cut - 1)%Z ++ (cut, Some cut) :: cut_up (cut + 1) cuts last
  end.

Lemma cut_up_covers cuts last d : forall first,
  holds (first, last) d -> exists c, In c (cut_up first cuts last) /\ holds c d.
Proof.
  unfold holds. induction cuts as [|cut cuts IH]; simpl; intros first (? & ?).
  - exists (first, last). destruct last as [final|]; [destruct (Z.ltb_spec final first)|];
      simpl; auto; lia.
  - destruct (Z.lt_total d cut) as [|[|]].
    + exists (first, Some (cut - 1)%Z).
      destruct (Z.ltb_spec (cut - 1) first); simpl; split; auto; lia.
    + exists (cut, Some cut). split; [auto with datatypes | simpl; lia].
    + destruct (IH (cut + 1)%Z) as (c & ? & ?); [simpl; split; easy || lia|].
      exists c. auto with datatypes.
Qed.

Record wave := Wave { centre : Z; size : Z; phase : Z; slop : Z }.

Section Scaled.
  Variables (θ : R) (scale turn : Z).

  (** The hint [turn] is θ, to within one unit. *)
  Definition measures : Prop := (0 < scale)%Z /\ Rabs (θ / (2 * PI) * scale - turn) <= 1.

  Hypothesis Measured : measures.

  Definition angle (units : Z) : R := 2 * PI * units / scale.

  (** How far [start] + dθ stays from every whole turn, for d in the cell. *)
  Definition clearance (start : Z) (c : cell) : Z :=
    match c with
    | (first, Some last) =>
        let least sign := [least_residue 1000 (BigZ.of_Z (sign * (start + turn * first)))
          (BigZ.of_Z (sign * turn)) (BigZ.of_Z scale) (BigZ.of_Z (last - first))] in
        Z.max 0 (Z.min (least 1) (least (-1)) - last)
    | _ => 0
    end%Z.

  Lemma clearance_nonneg start c : (0 <= clearance start c)%Z.
  Proof. destruct c as (first, [last|]); unfold clearance; lia. Qed.

  Lemma clearance_sound start c (d k : Z) : (0 <= d)%Z -> holds c d ->
    angle (clearance start c) <= Rabs (angle start + d * θ - 2 * PI * k).
  Proof.
    intros ? (? & Last). destruct Measured as (Scale & Close). cast 1%Z scale. pose proof PI_RGT_0.
    set (exact := start + d * (θ / (2 * PI) * scale) - scale * k).
    assert (Unit : 0 < 2 * PI / scale) by (apply Rdiv_lt_0_compat; lra).
    replace (angle start + _ - _) with (2 * PI / scale * exact)
      by (unfold angle, exact; field; lra).
    replace (angle _) with (2 * PI / scale * clearance start c) by (unfold angle; field; lra).
    rewrite Rabs_mult, Rabs_pos_eq by lra. apply Rmult_le_compat_l; [lra|].
    destruct c as (first, [last|]); [|apply Rabs_pos]. cbn [fst snd] in *.
    set (rounded := (start + turn * d - scale * k)%Z).
    assert (Error : Rabs (exact - rounded) <= last).
    { replace (exact - rounded) with (d * (θ / (2 * PI) * scale - turn))
        by (unfold exact, rounded; push_casts; ring).
      cast 0%Z d. cast d last. rewrite Rabs_mult, Rabs_pos_eq by easy. nra. }
    assert (Whole : (clearance start (first, Some last) = 0 \/
                     clearance start (first, Some last) + last <= Z.abs rounded)%Z).
    { assert (Least : forall sign, (0 <= sign * rounded -> [least_residue 1000
        (BigZ.of_Z (sign * (start + turn * first))) (BigZ.of_Z (sign * turn)) (BigZ.of_Z scale)
        (BigZ.of_Z (last - first))] <= sign * rounded)%Z).
      { intros. eapply Z.le_trans;
          [apply least_residue_le with (x := (d - first)%Z) (y := (sign * k)%Z)|];
          rewrite !BigZ.spec_of_Z; unfold rounded in *; lia. }
      pose proof (Least 1%Z). pose proof (Least (-1)%Z). clear Least. unfold clearance. lia. }
    destruct Whole as [-> | Far%IZR_le]; [apply Rabs_pos|].
    rewrite plus_IZR, abs_IZR in Far. revert Far Error. clear. split_Rabs; lra.
  Qed.

  (** A whole number from cos(angle) · scale up. The guess is checked, so it needs no proof. *)
  Definition cos_above (units : Z) : Z :=
    let bits := F.PtoP (Z.to_pos (Z.log2 scale + 10)) in let whole := I.fromZ bits in
    let x := I.div bits (I.mul bits (I.mul bits (whole 2%Z) (I.pi bits)) (whole units))
      (whole scale) in
    let y := I.mul bits (I.cos bits x) (whole scale) in
    let guess := match F.toF (I.upper y) with
                 | Float negative m e => Z.shiftl (if negative then Zneg m else Zpos m) e + 2
                 | _ => 2
                 end%Z in
    match I.sign_large (I.sub bits (whole guess) y) with Xgt => Z.min guess scale | _ => scale end.

  Lemma cos_above_sound units : cos (angle units) * scale <= cos_above units.
  Proof.
    destruct Measured as (Scale & _). cast 1%Z scale. pose proof (cos_at_most_one (angle units)).
    unfold cos_above. set (bits := F.PtoP _). set (y := I.mul bits (I.cos _ _) _).
    assert (Y : contains (I.convert y) (Xreal (cos (angle units) * scale))).
    { apply (I.mul_correct bits _ _ (Xreal _) (Xreal _)); [|apply I.fromZ_correct].
      apply (I.cos_correct bits _ (Xreal _)).
      replace (Xreal (angle units)) with (Xdiv (Xreal (2 * PI * units)) (Xreal scale))
        by (simpl; unfold Xdiv'; rewrite is_zero_false by lra; easy).
      apply I.div_correct; [|apply I.fromZ_correct].
      do 2 (apply (I.mul_correct bits _ _ (Xreal _) (Xreal _)); try apply I.fromZ_correct).
      apply I.pi_correct. }
    clearbody y. set (guess := match F.toF _ with Fnan => _ | _ => _ end). clearbody guess.
    pose proof (I.sign_large_correct (I.sub bits (I.fromZ bits guess) y)) as Sign.
    destruct (I.sign_large _); try nra.
    destruct (Sign _ (I.sub_correct bits _ _ _ _ (I.fromZ_correct bits guess) Y)) as (_ & Above).
    simpl in Above. apply Z.min_case; nra.
  Qed.

  Definition fits (f : Z -> R) (w : wave) : Prop := (0 <= size w)%Z /\
    forall d : Z, Rabs (f d * scale -
      (centre w + size w * cos (angle (phase w) + d * θ))) <= slop w.

  Definition peak (c : cell) (w : wave) : Z :=
    (centre w + slop w + if size w =? 0 then 0
                         else - (- size w * cos_above (clearance (phase w) c) / scale))%Z.

  Lemma peak_sound f w c d : fits f w -> (0 <= d)%Z -> holds c d -> f d * scale <= peak c w.
  Proof.
    intros (? & Close) ? ?. specialize (Close d). destruct Measured as (Scale & _).
    cast 1%Z scale. cast 0%Z (size w). unfold peak. rewrite !plus_IZR.
    set (top := if (_ =? _)%Z then _ else _). set (y := cos _) in *.
    enough (size w * y <= top) by (revert Close; split_Rabs; lra).
    unfold top. destruct (Z.eqb_spec (size w) 0) as [-> | _]; [lra|].
    pose proof (cos_above_sound (clearance (phase w) c)). set (above := cos_above _) in *.
    assert (y <= cos (angle (clearance (phase w) c))).
    { apply cos_away; [|intros; now apply clearance_sound]. pose proof PI_RGT_0.
      pose proof (IZR_le _ _ (clearance_nonneg (phase w) c)). unfold angle.
      apply Rmult_le_pos; [nra | left; apply Rinv_0_lt_compat; lra]. }
    assert (y * scale <= above) by nra.
    assert (Rounded : (size w * above <= - (- size w * above / scale) * scale)%Z).
    { pose proof (Z.mul_div_le (- size w * above) scale Scale). lia. }
    apply IZR_le in Rounded. rewrite 2 mult_IZR in Rounded. nra.
  Qed.

  (** Half a turn on. The scale is even. *)
  Definition negated (w : wave) := Wave (- centre w) (size w) (phase w + scale / 2) (slop w).

  Lemma negated_fits f w : Z.even scale = true -> fits f w -> fits (fun d => - f d) (negated w).
  Proof.
    intros (half & Twice)%Z.even_spec (? & Close). split; [easy|]. intros d. specialize (Close d).
    destruct Measured as (Scale & _). cast 1%Z half. simpl.
    replace (angle _ + d * θ) with (angle (phase w) + d * θ + PI).
    - rewrite neg_cos, opp_IZR. revert Close. split_Rabs; lra.
    - replace (scale / 2)%Z with half by whole. unfold angle. rewrite Twice. push_casts. field. lra.
  Qed.

  Definition highest (c : cell) (waves : list wave) : option Z :=
    match map (peak c) waves with nil => None | first :: rest =>
      Some (fold_right Z.max first rest) end.

  Lemma highest_sound f w waves c d : fits f w -> In w waves -> (0 <= d)%Z -> holds c d ->
    exists top : Z, highest c waves = Some top /\ f d * scale <= top.
  Proof.
    intros ? Member%(in_map (peak c)) ? ?. unfold highest.
    destruct (map _ _) as [|first rest]; [easy|]. eexists. split; [easy|].
    apply Rle_trans with (peak c w); [now apply peak_sound | apply IZR_le].
    induction rest; simpl in *; intuition lia.
  Qed.

  (** Whether every upper wave exceeds every lower one by [limit], at any two distances. *)
  Definition leads (upper lower : cell -> list wave) (cells : list cell) (limit : Z) : bool :=
    let lows := map (fun c => (c, highest c (map negated (upper c)))) cells in
    let highs := map (fun c => (c, highest c (lower c))) cells in
    Z.even scale && forallb (fun '((c, low), (c', high)) =>
      match low, high with
      | Some low, Some high => (limit + low + high <=? 0)%Z || is_point c (fst c) &&
        is_point c' (fst c)
      | _, _ => true
      end)%bool (list_prod lows highs).

  Lemma leads_sound upper lower cells (limit : Z) f g c c' e d :
    leads upper lower cells limit = true -> In c cells -> In c' cells ->
    holds c e -> holds c' d -> (0 <= e /\ 0 <= d /\ e <> d)%Z ->
    (exists w, fits f w /\ In w (upper c)) -> (exists w, fits g w /\ In w (lower c')) ->
    limit / scale <= f e - g d.
  Proof.
    intros (Even & All)%andb_prop ? ? E D ? (w & Upper%negated_fits & ?) (w' & Lower & ?); [|easy].
    rewrite forallb_forall in All.
    specialize (All (c, highest c (map negated (upper c)), (c', highest c' (lower c')))).
    destruct (highest_sound _ _ (map negated (upper c)) c e Upper) as (low & Low & ?);
      [now apply in_map | easy.. |].
    destruct (highest_sound _ _ (lower c') c' d Lower) as (high & High & ?); [easy..|].
    lapply All; [|apply in_prod; apply in_map_iff; eauto]. rewrite Low, High.
    intros [Enough%Z.leb_le%IZR_le | (One & Other)%andb_prop]%Bool.orb_prop.
    - push_casts. destruct Measured as (Scale & _). cast 1%Z scale.
      assert (limit / scale * scale = limit) by (field; lra). nra.
    - pose proof (point_holds _ _ _ One E). pose proof (point_holds _ _ _ Other D). lia.
  Qed.
End Scaled.
