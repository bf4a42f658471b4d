"""The paper's one-hop test, on local language models and on endpoints."""

from ropeproof.verify.probe.experiment import probe
from ropeproof.verify.probe.respondents import Endpoint, LocalModel

__all__ = ["Endpoint", "LocalModel", "probe"]
