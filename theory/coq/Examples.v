(** No theorem is vacuous: for each statement, values that meet all its hypotheses at once. *)

From Ropeproof Require Import Theorems.

(** From "for all x, H₁ → H₂ → C", make "there is x with H₁ and H₂". *)
Ltac hypotheses statement :=
  lazymatch eval cbv beta zeta in statement with
  | ?H -> ?rest => let others := hypotheses rest in constr:(H /\ others)
  | forall x : ?T, @?rest x => constr:(exists x : T, ltac:(let H := hypotheses (rest x) in exact H))
  | _ => constr:(True)
  end.

Notation can_be_met statement :=
  ltac:(let unfolded := eval red in statement in let H :=
    hypotheses unfolded in exact H) (only parsing).

Ltac met := repeat apply conj; solve [easy | whole | lra | numerically | eauto].

(** The paper's sizes and angles. *)
Notation m := 16%Z (only parsing).
Notation A := 8%Z (only parsing).
Notation n := 17%Z (only parsing).
Notation fast := (4 / 5) (only parsing).
Notation slow := (27 / 10000) (only parsing).

Lemma fast_is_untied length : untied fast length.
Proof. now apply rational_angles_never_tie. Qed.

(** b1 … b1 a1 ba *)
Definition lookup := contest 1 1 (Integer 1).

Lemma lookup_is_proper : proper m A n lookup.
Proof. apply contest_proper; auto; whole. Qed.

Lemma lookup_retrieves : retrieves n lookup 0 (lookup 1%Z).
Proof. now apply contest_retrieves. Qed.

Example number_decomposition : can_be_met Statements.number_decomposition.
Proof. now exists (spelled (Letter 0) [Integer 1; Integer 1]), 2%nat, 2%nat, (Letter 0). Qed.

(** a1 cd ba is improper, as nothing starts with d. A round leaves a blank there. *)
Example letter_decomposition : can_be_met Statements.letter_decomposition.
Proof.
  set (x := spelled (0, Integer 1)%Z [(2, Letter 3); (1, Letter 0)]%Z).
  set (y := spelled (x 2%Z) [blank; x 2%Z]).
  exists 3%Z, x, 1%nat, 1%nat, (x 2%Z), y. repeat apply conj; try easy.
  - exists 2%Z. repeat split; try easy; [intros d ?; now every_place d | now intros []].
  - exists y. split; [|easy]. intros d ?. every_place d; split; auto; try (right; now exists 2%Z).
    + intros t (_ & Only). now apply (Only 2%Z).
    + intros t ((e & ? & ?) & _). now every_place e.
Qed.

Example proper_letter_decomposition : can_be_met Statements.proper_letter_decomposition.
Proof.
  exists m, A, 2%Z, lookup, 1%nat, 1%nat, (lookup 1%Z), (fun _ => lookup 1%Z).
  repeat apply conj; try easy.
  - apply contest_proper; auto; whole.
  - intros d e ? ? (? & Asks) Target. every_place d; every_place e; try easy. destruct Target.
    now eexists.
  - exists 1%Z. repeat split; try easy. now intros [].
  - eexists. split; [|easy]. intros d ?. split; [|right; now exists 1%Z].
    every_place d; [intros t (_ & Only); now apply (Only 1%Z) | now intros t ->].
Qed.

Example softmax_suffices : can_be_met Statements.softmax_suffices.
Proof.
  exists Z, [0; 1]%Z, (fun (i : Z) (_ key d : Z) => key * cos (i - d)), 1%Z, n,
    (fun _ key => IZR key), (fun _ a t => t + a 0%Z).
  split; [|easy]. intros _ a t ε ?. exists ε. split; [easy|]. intros b Close.
  replace (_ - _) with (b 0%Z - a 0%Z) by ring. now apply Close.
Qed.

Example odds_fall_through_one : can_be_met Statements.odds_fall_through_one.
Proof.
  exists 2%Z, (fun _ => True), (fun _ => 1), (ln 2), 1. repeat split; [intros; lra|].
  unfold odds. rewrite total_constant, indicator_true, Rmult_1_r, exp_Ropp, exp_ln by (easy || lra).
  lra.
Qed.

Example enough_beta : can_be_met Statements.enough_beta.
Proof.
  exists n, 0%Z, (fun d => d <> 0%Z), (fun _ => 1), 1, 3.
  repeat split; try easy; intros; lra || numerically.
Qed.

Example no_positional_head_copies_retrieval :
  can_be_met Statements.no_positional_head_copies_retrieval.
Proof. exists (fun _ _ d => cos d), Hard, m, A, n. met. Qed.

Example uniform_attention_leads_by_one_in_n :
  can_be_met Statements.uniform_attention_leads_by_one_in_n.
Proof.
  exists 1, m, A, n, lookup, (lookup 1%Z), (lookup 0%Z).
  pose proof lookup_is_proper. pose proof lookup_retrieves. now repeat (split; [easy|]).
Qed.

Example retrieval_decodes_any_defined_query :
  can_be_met Statements.retrieval_decodes_any_defined_query.
Proof. exists slow, m, A, n, lookup. repeat apply conj; try met. apply lookup_is_proper. Qed.

Example index_fails_at_a_tie : can_be_met Statements.index_fails_at_a_tie.
Proof. exists PI, m, A, 2%Z, 3%Z. repeat apply conj; try met. exists 1%Z. ring. Qed.

Example index_decodes : can_be_met Statements.index_decodes.
Proof. exists fast, m, A, n. pose proof (fast_is_untied n). met. Qed.

Example index_survives_one_tie : can_be_met Statements.index_survives_one_tie.
Proof. exists fast, m, A, 18%Z. pose proof (fast_is_untied n). met. Qed.

Example a_round_can_end_properness : can_be_met Statements.a_round_can_end_properness.
Proof. easy. Qed.

Example an_irrational_angle_can_tie : can_be_met Statements.an_irrational_angle_can_tie.
Proof. easy. Qed.

Example retrieval_is_not_symbolic : can_be_met Statements.retrieval_is_not_symbolic.
Proof. easy. Qed.

Example feasibility : can_be_met Statements.feasibility.
Proof. exists m, A, n. met. Qed.

Example inputs_exist : can_be_met Statements.inputs_exist.
Proof. exists m, A, n. met. Qed.

Example no_symbolic_head_computes_index : can_be_met Statements.no_symbolic_head_computes_index.
Proof. exists m, A, n. met. Qed.

Example no_positional_encoding : can_be_met Statements.no_positional_encoding.
Proof. exists m, A, n. met. Qed.

Example prefixes_are_inputs : can_be_met Statements.prefixes_are_inputs.
Proof. exists m, A, n, 1%Z. met. Qed.

Example index_logit : can_be_met Statements.index_logit.
Proof. exists fast, (Integer 1), (Letter 0), 1%Z. met. Qed.

Example unique_maximum : can_be_met Statements.unique_maximum.
Proof. exists fast, m, A, n. met. Qed.

Example index_gaps : can_be_met Statements.index_gaps.
Proof. exists fast, m, A, n. met. Qed.

Example index_bound_corrected : can_be_met Statements.index_bound_corrected.
Proof. exists fast, m, A, n. met. Qed.

Example index_bound_for_worst : can_be_met Statements.index_bound_for_worst.
Proof. exists fast, m, A, n. met. Qed.

Example rational_angles_never_tie : can_be_met Statements.rational_angles_never_tie.
Proof. exists 4%Z, 5%Z, n. met. Qed.

Example retrieval_logit : can_be_met Statements.retrieval_logit.
Proof. exists slow, A, blank, blank, 1%Z. met. Qed.

Example retrieval_decodes : can_be_met Statements.retrieval_decodes.
Proof. exists slow, m, A, n. met. Qed.

Example last_safe_length : can_be_met Statements.last_safe_length.
Proof. exists slow, m, A, n. met. Qed.

Example retrieval_worst_at_any_angle : can_be_met Statements.retrieval_worst_at_any_angle.
Proof. exists slow, m, A, n. met. Qed.

Example retrieval_best_at_any_angle : can_be_met Statements.retrieval_best_at_any_angle.
Proof. exists slow, m, A, n. met. Qed.

Example retrieval_worst_when_slow : can_be_met Statements.retrieval_worst_when_slow.
Proof. exists slow, m, A, n. met. Qed.

Example retrieval_best_when_slow : can_be_met Statements.retrieval_best_when_slow.
Proof. exists slow, m, A, n. met. Qed.

Example retrieval_bound_for_worst_corrected :
  can_be_met Statements.retrieval_bound_for_worst_corrected.
Proof. exists slow, m, A, n. met. Qed.

Example retrieval_needs_rotation : can_be_met Statements.retrieval_needs_rotation.
Proof. exists m, A. met. Qed.

Example index_is_positional : can_be_met Statements.index_is_positional.
Proof. exists fast, n. met. Qed.

Example pigeonhole : can_be_met Statements.pigeonhole.
Proof. exists fast, n. met. Qed.

Example retrieval_is_symbolic_only_unrotated :
  can_be_met Statements.retrieval_is_symbolic_only_unrotated.
Proof. exists slow, A, n. met. Qed.

Example retrieval_gap_in_proof_when_slow : can_be_met Statements.retrieval_gap_in_proof_when_slow.
Proof. exists slow, A, n. met. Qed.

Example retrieval_is_nearly_symbolic : can_be_met Statements.retrieval_is_nearly_symbolic.
Proof. exists slow, A, blank, blank, n, 1%Z, 2%Z, 0%Z. met. Qed.

Example a_positional_head_computes_retrieval :
  can_be_met Statements.a_positional_head_computes_retrieval.
Proof. exists (fun d : Z => cos d), 1, m, A, n. met. Qed.

Example closest_return : can_be_met Statements.closest_return.
Proof. exists fast, 1%Z, 8%Z, 6%Z, 47%Z, 37%Z. met. Qed.

Example index_bound_fails : can_be_met Statements.index_bound_fails.
Proof. exists A. met. Qed.

Example retrieval_bound_fails : can_be_met Statements.retrieval_bound_fails.
Proof. exists m. met. Qed.

Example gaps_never_rise : can_be_met Statements.gaps_never_rise.
Proof. exists fast, m, A, n, 100%Z. met. Qed.

Example index_least_beta : can_be_met Statements.index_least_beta.
Proof. exists fast, m, A, n, 1000. met. Qed.

Example retrieval_least_beta : can_be_met Statements.retrieval_least_beta.
Proof. exists slow, m, A, n, 1000. met. Qed.

Example least_beta_without_rotation : can_be_met Statements.least_beta_without_rotation.
Proof. exists m, A, n, 10. met. Qed.
