From Ropeproof Require Import Hints Bounds.

Theorem bound :
  let angles : list R := [] in
  let tokens := [
    Token [0; 1 / 3] [1; 0] (Match [1]%nat);
    Token [1 / 10; 0] [0; 1] (Match [0]%nat);
    Token [0; 0] [0; 0] NoQuery] in
  forall n : Z, (2 <= n)%Z ->
  let worst := own_worst angles tokens n in
  worst >= 1 / 10.
Proof. (* ropeproof format 1. The rest is untrusted hints. *)
  Ltac bits ::= constr:(268%positive).
  intros angles tokens n Lengths worst.
  assert (Covered : (n > 1)%Z) by lia.
  assert (Described : described angles tokens 0 1579684375028357800468770415255056484783426431008236668814664663040 0 [
    [Wave 0 0 0 0; Wave 526561458342785933489590138418352161594475477002745556271554887680 0 0 0; Wave 0 0 0 0];
    [Wave 157968437502835780046877041525505648478342643100823666881466466304 0 0 0; Wave 0 0 0 0; Wave 0 0 0 0];
    [Wave 0 0 0 0; Wave 0 0 0 0; Wave 0 0 0 0]]).
  describe_waves angles tokens.
  lengths_from n 2%Z.
    gap_above worst (157968437502835780046877041525505648478342643100823666881466466304 / 1579684375028357800468770415255056484783426431008236668814664663040).
    apply (own_worst_floor _ _ _ _ _ _ Described [[0]; [0]; [0]]%Z None 157968437502835780046877041525505648478342643100823666881466466304 (call 1 0 1 1) 1 1 0 2); [whole | reach | by_computing].
    intros worst_room ?.
    cancel_to (worst_room * (1 * 1)) 1 1.
Qed.
