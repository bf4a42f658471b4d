"""The whole-model proof for one layer and one hop."""

from ropeproof.verify.certificates.one_layer.proof import prove_one_layer

__all__ = ["prove_one_layer"]
