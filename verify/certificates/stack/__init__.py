"""The certificate for built stacks, by induction over layers. See docs/built-models.md."""

from ropeproof.verify.certificates.stack.induction import prove_stack
from ropeproof.verify.certificates.stack.worst import worst_inputs

__all__ = ["prove_stack", "worst_inputs"]
