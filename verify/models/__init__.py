"""Reading and writing model folders."""

from ropeproof.verify.models.loading import load_model, load_tokenizer
from ropeproof.verify.models.task_model import TaskModel, load_task_model

__all__ = ["TaskModel", "load_model", "load_task_model", "load_tokenizer"]
