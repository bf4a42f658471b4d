"""A first-layer head of a trained model, as the file of a head of your own."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ropeproof.constructions import Head
from ropeproof.theory import InputError, OwnHead, Rope, RunError
from ropeproof.theory.own.heads import HEAD_FORMAT
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.tasks.base import BaseTask
from ropeproof.theory.tasks.multi_hop import multi_hop
from ropeproof.verify.discrepancy.table import discrepancy_table
from ropeproof.verify.heads.reader import HeadReader
from ropeproof.verify.models.opened import Model
from ropeproof.verify.showing.answers import Answer
from ropeproof.verify.showing.text import Lines, Verbatim
from ropeproof.verify.support.files import write_file
from ropeproof.verify.support.places import MARKS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHECKED_LENGTH, CHECKED_INPUTS = 16, 16
SHOWN = "2..128"
AGREEMENT = 1e-4
"""Of the largest logit. float32 stays far inside this, and any use of context far outside."""


@dataclass(frozen=True)
class Exported(Answer):
    fields: dict[str, Any]
    """What the file holds. `OwnHead.of` reads it."""
    error: float
    """The greatest difference from the model's own logits, on random short inputs."""
    head: int

    def save(self, path: str | Path) -> None:
        """It replaces no file but an earlier export."""
        lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in self.fields.items())
        write_file(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode(), MARKS["out"])

    def lines(self) -> Lines:
        yield (
            f"Head {self.head} of layer 0 is a table of {len(self.fields['vocabulary']):,} tokens, "
            f"whose logits were within {self.error:.1e} of the model's on sampled inputs."
        )
        yield f"\n{self.fields['note']}"
        if out := self.settings.get("out"):
            yield "\nIt is saved. For its gaps:"
            yield Verbatim(f"ropeproof discrepancy own {shlex.quote(str(out))} --lengths {SHOWN}")

    def findings(self) -> dict[str, Any]:
        shown = {key: self.fields[key] for key in ("vocabulary", "target", "note")}
        return shown | {"error": self.error}

    def table(self) -> list[dict[str, Any]]:
        queries, keys = (zip(*self.fields[name], strict=True) for name in ("w_q", "w_k"))
        rows = zip(self.fields["vocabulary"], queries, keys, strict=True)
        return [{"token": token, "query": query, "key": key} for token, query, key in rows]

    def draw(self, ax: "Axes | None" = None) -> "Axes":
        """Its exact gaps."""
        return discrepancy_table(OwnHead.of(self.fields).gaps(), SHOWN, curve=True).draw(ax)


@checked
def export_head(
    model: Model,
    tokens: Mapping[str, int],
    target: Mapping[str, Any],
    head: int = 0,
) -> Exported:
    """A head of layer 0, which sees only tokens. `tokens` gives the model's id for each name."""
    reader, ids = HeadReader.of(model), np.array([*tokens.values()])
    reader.check_head(0, head)
    blank = [[0] * len(ids)]
    OwnHead.of(
        {"vocabulary": [*tokens], "angles": [], "w_q": blank, "w_k": blank, "target": target}
    )
    alone = reader.read(ids[:, None].repeat(2, 1), [0])[0].head(head)
    if alone.softcap is not None:
        raise InputError(
            "This model caps its logits, which a head's file cannot say. Choose another."
        )
    queries, keys = (x[:, 0].double().cpu().numpy() for x in (alone.queries, alone.keys))
    queries *= alone.scale
    queries[:, : 2 * alone.rope.planes] *= alone.rope.gain**2
    w_q, w_k = ([[float(str(np.float32(x))) for x in row] for row in m.T] for m in (queries, keys))

    drawn = np.random.default_rng(0).integers(len(ids), size=(CHECKED_INPUTS, CHECKED_LENGTH))
    real = reader.read(ids[drawn], [0])[0].head(head)
    written = Head(np.array(w_q).T[drawn], np.array(w_k).T[drawn], Rope(alone.rope.angles))
    logits = real.logit_matrix().double().cpu().numpy()
    seen = np.isfinite(logits)
    error = float(np.abs(written.logit_matrix()[seen] - logits[seen]).max())
    if not error <= AGREEMENT * (1 + np.abs(queries @ keys.T).max()):
        raise RunError(
            f"The head's logits are up to {error:.2g} from those of its tokens alone, so it cannot "
            "be written as a table. Load the model in float32."
        )
    note = (
        f"Layer 0, head {head}. The scaled queries and the keys were computed "
        "and rounded in float32, and are written as their shortest decimals. The angles are the "
        "model's float32 angles on a short input, exactly. The model also rounds position × angle "
        "and each logit, and may have a window; this head does neither and has none. On "
        f"{CHECKED_INPUTS} random inputs of {CHECKED_LENGTH} tokens, the logits differ by at most "
        f"{error:.1e}. Verdicts are about this head, as it is written."
    )
    angles = [str(angle) for angle in alone.rope.angles]
    fields = {"vocabulary": [*tokens], "angles": angles, "target": target, "w_q": w_q, "w_k": w_k}
    return Exported({"format": HEAD_FORMAT, "note": note} | fields, error, head)


def task_target(task: BaseTask) -> dict[str, Any]:
    """One hop: what each pointer of a built-in task looks up."""
    task = multi_hop(task, "A head without `target=`")
    lookups, names = task.lookups, task.vocabulary
    if lookups.by_position:
        return {"offset": {names[each]: int(lookups.asks[each]) for each in task.pointer_ids}}
    offering = (np.flatnonzero(lookups.offers == lookups.asks[each]) for each in task.pointer_ids)
    pairs = zip(task.pointer_ids, offering, strict=True)
    return {"match": {names[each]: task.decode(keys.tolist()) for each, keys in pairs}}
