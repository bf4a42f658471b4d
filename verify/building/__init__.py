"""Running the hand-built heads step by step, and building whole models from them.

The pictures are in `plots`, which imports matplotlib.
"""

from ropeproof.verify.building.build import Built, Role, build_model
from ropeproof.verify.building.trace import Step, Trace, trace_head

__all__ = ["Built", "Role", "Step", "Trace", "build_model", "trace_head"]
