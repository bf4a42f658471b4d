(** What an exported bound may mention, besides Definitions.v: rounding, and a head of your own. *)

From Ropeproof Require Export Definitions.

Definition floor (x : R) : R := Int_part x.
Definition ceil (x : R) : R := - floor (- x).

(** Tokens are numbered from 0, in the order of the head's vocabulary. *)
Inductive target := Offset (s : Z) | Match (tokens : list nat) | NoQuery.

Record own_token := Token { w_q : list R; w_k : list R; wants : target }.

Definition own (tokens : list own_token) (t : nat) : own_token :=
  nth t tokens (Token [] [] NoQuery).

(** Each angle turns two rows. Later rows are not rotated. *)
Fixpoint rotated_product (angles q k : list R) (d : Z) {struct q} : R :=
  match angles, q, k with
  | θ :: angles, q0 :: q1 :: q, k0 :: k1 :: k =>
    rope θ (q0, q1) (k0, k1) d + rotated_product angles q k d
  | [], q0 :: q, k0 :: k => k0 * q0 + rotated_product [] q k d
  | _, _, _ => 0
  end.

Definition own_logit angles tokens : logit_function nat :=
  fun query key => rotated_product angles (w_q (own tokens query)) (w_k (own tokens key)).

Definition is_wanted (by_query : target) (key : nat) (d : Z) : Prop :=
  match by_query with Offset s => d = s | Match keys => In key keys | NoQuery => False end.

(** The inputs are all those in which the last token has a wanted position and a rival one. *)
Definition own_task (tokens : list own_token) : task nat :=
  let wanted x d := is_wanted (wants (own tokens (x 0%Z))) (x d) d in {|
  vocabulary t := (t < length tokens)%nat;
  allowed n x := (forall d, within n d -> (x d < length tokens)%nat) /\
                 (exists e, within n e /\ wanted x e) /\ (exists d, within n d /\ ~ wanted x d);
  answer n x t := exists e, within n e /\ wanted x e /\ x e = t;
  wanted := wanted |}.

Definition own_worst angles tokens := worst_gap (own_task tokens) (own_logit angles tokens).
Definition own_best angles tokens := best_gap (own_task tokens) (own_logit angles tokens).
