"""What a long run will cost in memory and in time, known before it starts."""

import time
from collections.abc import Sequence

import numpy as np
import psutil
import torch
from transformers import PreTrainedModel

from ropeproof.theory import InputError
from ropeproof.verify.context.attention import View
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.needles import ENDING, Ending
from ropeproof.verify.context.passes import OPENING, SHORT_RUN
from ropeproof.verify.models import Turning

WIDEST_COPIES, HIDDEN_COPIES = 4, 16
"""How many activations of each width a layer holds at once, with room to spare."""


def check_memory(model: PreTrainedModel, lengths: Sequence[int]) -> None:
    """One pass holds a layer's activations for the whole text, and a mask for each ending."""
    config, longest = model.config.get_text_config(), max(lengths)
    output = model.get_output_embeddings()
    linear = (m for m in model.modules() if isinstance(m, torch.nn.Linear) and m is not output)
    widest = max((m.out_features for m in linear), default=0)
    numbers = WIDEST_COPIES * widest + HIDDEN_COPIES * config.hidden_size
    masks = ENDING * (4 * sum(lengths) + 2 * config.num_attention_heads * longest)
    needed = 4 * (longest * numbers + masks)
    if needed > (free := _free_bytes(model.device)):
        raise InputError(
            f"A run of {longest:,} tokens would need about {needed / 1e9:.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free.\n"
            "Ask for less in --lengths or --target-length, or add --forecast-only."
        )


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    return int(psutil.virtual_memory().available)


class Clock:
    """Times one short run, and scales it by the count of multiplications."""

    def __init__(self, model: LongModel) -> None:
        inner, widths = model.model, list[int]()
        self.weights: int = inner.num_parameters(exclude_embeddings=True)

        def watch(_: int, __: Turning, ___: Ending, view: View) -> None:
            widths.append(len(view.queries) * (view.keys.shape[-1] + view.values.shape[-1]))

        ids, scored = np.zeros(SHORT_RUN, dtype=np.int64), np.arange(1)
        ending = Ending(OPENING, ids[OPENING:], scored, scored)
        model.answers(ids, [ending], watch=watch)  # the first run also reads the weights in
        self.width, started = sum(widths), time.monotonic()
        model.answers(ids, [ending])
        self.rate = (time.monotonic() - started) / self._work(SHORT_RUN)

    def measuring(self, model: LongModel, lengths: Sequence[int]) -> float:
        """Seconds a text."""
        texts = sum(self._work(group[-1]) for group in model.groups(lengths))
        return self.rate * (texts + sum(2 * ENDING * self._work(2 * n) / (2 * n) for n in lengths))

    def forecasting(self, model: LongModel, lengths: Sequence[int]) -> float:
        tokens = OPENING * len(model.groups(lengths)) + 2 * ENDING * len(lengths)
        return self.rate * self._work(SHORT_RUN) * tokens / SHORT_RUN

    def _work(self, length: int) -> float:
        return length * (self.weights + self.width * length / 2)
