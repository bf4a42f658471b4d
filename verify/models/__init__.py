"""Opening and saving models, reading their RoPE settings, and intercepting their attention."""

from ropeproof.verify.models.folders import locate
from ropeproof.verify.models.loading import load_model
from ropeproof.verify.models.task_model import TaskModel, load_task_model

__all__ = ["TaskModel", "load_model", "load_task_model", "locate"]
