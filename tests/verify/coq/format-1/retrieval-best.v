From Ropeproof Require Import Hints Bounds.

Theorem bound :
  let theta := 27 / 10000 in
  let A := 8%Z in
  let omega := 2 * PI / A in
  forall m : Z, (1 <= m)%Z ->
  forall n : Z, (2 <= n <= 1000000000000000000)%Z ->
  let best := retrieval_best theta m A n in
  n ^ 3 <> 0 /\
  best >= 1 + cos (omega / 2) + 1 / n ^ 3 / 10 ^ 6.
Proof. (* ropeproof format 1. The rest is untrusted hints. *)
  Ltac bits ::= constr:(280%positive).
  intros theta A omega m ? n Lengths best.
  subst omega A theta.
  assert (Covered : (n > 1)%Z) by lia.
  split.
  lengths n Covered 2%Z 1000000000000000000%Z.
    apply Rgt_not_eq.
    estimate.
  exfalso; lia.
  lengths n Covered 2%Z 1113955%Z.
    gap_above best (1 + cos ((PI - 2 * PI * 24553674584346178058015929617462529661901629837420467181186330785 / 55213970774324510299478046898216203619608871777363092441300193790394368) / 8)).
    apply (best_floor _ 55213970774324510299478046898216203619608871777363092441300193790394368 189811649731648097166974511758374949874596125016134981254688561109153 1113954 24553674584346178058015929617462529661901629837420467181186330785); [measure | whole | by_computing].
    intros best_room ?.
    estimate.
  lengths n Covered 1113956%Z 1000000000000000000%Z.
    gap_above best (1 + cos ((PI - 2 * PI * 25852119290537911422789910568939966535875992566645388 / 55213970774324510299478046898216203619608871777363092441300193790394368) / 8)).
    apply (best_floor _ 55213970774324510299478046898216203619608871777363092441300193790394368 189811649731648097166974511758374949874596125016134981254688561109153 999999999999999999 25852119290537911422789910568939966535875992566645388); [measure | whole | by_computing].
    intros best_room ?.
    estimate.
  exfalso; lia.
Qed.
