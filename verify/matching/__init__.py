"""Trained heads against the constructions: which one each head matches, and how well."""

from ropeproof.verify.matching.matches import Match, match_head, match_inputs, match_task
from ropeproof.verify.matching.probes import probe_ids

__all__ = ["Match", "match_head", "match_inputs", "match_task", "probe_ids"]
