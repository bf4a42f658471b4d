"""Q, K and V of Index and Retrieval heads, beside the construction's (section 3.4)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import SupportsFloat

import numpy as np
import torch
from numpy.typing import NDArray

from ropeproof.constructions import Head
from ropeproof.theory import Task
from ropeproof.theory.support.results import Result
from ropeproof.theory.tasks.base import Floats, Ids, Instances, Mask
from ropeproof.theory.tasks.multi_hop import multi_hop
from ropeproof.verify.heads.profiles import one_profile
from ropeproof.verify.heads.reader import HeadReader
from ropeproof.verify.heads.surveys import plane_amplitudes
from ropeproof.verify.matching.agreement import as_layer, logit_rows
from ropeproof.verify.matching.matches import Match
from ropeproof.verify.matching.symbols import SymbolKind, Symbols, task_symbols
from ropeproof.verify.models.layers import Layer
from ropeproof.verify.models.task_model import TaskModel

Points = NDArray[np.complex128]


@dataclass(frozen=True, eq=False)
class Geometry(Result):
    """A head's queries and keys before rotation, as complex numbers in its leading plane."""

    plane: int
    angle: float
    share: float
    """Of the logits' variance, in this plane."""
    query_fit: float
    """1 if every query points where the construction's does, and about 0 if at random."""
    key_fit: float
    queries: Points = field(repr=False)
    query_symbols: Ids = field(repr=False)
    keys: Points = field(repr=False)
    key_symbols: Ids = field(repr=False)
    phases: Floats = field(repr=False)
    """The construction turns v back by this angle for each symbol."""


@dataclass(frozen=True, eq=False)
class LogitTable(Result):
    """Mean logits by the query's symbol and the key's. The wanted position's counts as 0."""

    explained: float
    """The share of held-out logits' variance that the two symbols explain."""
    correlation: float
    """With the construction's table."""
    symbols: tuple[str, ...] = field(repr=False)
    trained: Floats = field(repr=False)
    """NaN where no query met such a key."""
    built: Floats = field(repr=False)
    kind: SymbolKind = field(repr=False)


@dataclass(frozen=True)
class Values(Result):
    """What the head writes, W_O W_V x, for each token that it might attend to."""

    copies_targets: float
    """The share of targets whose write the model's read-out decodes as that target."""
    pointer_write: float | None
    """The spread of the writes of pointers that hold no answer yet, over that of targets'."""


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    layer: int
    head: int
    construction: str
    geometry: Geometry | None
    """None if the head uses no rotated plane."""
    logits: LogitTable
    values: Values | None
    """None outside the paper's tasks."""


@torch.no_grad()
def compare(
    model: TaskModel, matches: Sequence[Match], samples: int, seed: int = 0
) -> list[Comparison]:
    """Every head of `matches` that is Index or Retrieval."""
    chosen = [match for match in matches if match.construction and match.hops]
    if not chosen:
        return []
    task = multi_hop(model.task, "Comparing Q, K and V")
    instances = task.sample(samples, np.random.default_rng(seed))
    reader, lens = HeadReader.of(model), model.logit_lens()

    def one(layer: Layer, match: Match) -> Comparison:
        writes = layer.values[:, match.head] @ reader.output_weights(*match.address).T
        fetched = {other.layer: other.hops for other in chosen if other.layer < layer.index}
        values = _values(model, task, lens, writes, instances, sum(fetched.values()))
        symbols = task_symbols(task, instances, match)
        return compared(layer.head(match.head), match, instances.ids, symbols, values)

    def visit(layer: Layer) -> list[Comparison]:
        return [one(layer, match) for match in chosen if match.layer == layer.index]

    layers = reader.stream(model.encode(instances.ids), visit, {match.layer for match in chosen})
    return [comparison for layer in layers.values() for comparison in layer]


def compared(
    head: Head, match: Match, ids: Ids, symbols: Symbols, values: Values | None
) -> Comparison:
    """Q and K of any model's head, on (count, n) ids. V is compared only on the paper's tasks."""
    geometry = _geometry(head, symbols)
    table = _logit_table(as_layer(head, ids), symbols, geometry)
    return Comparison(*match.address, str(match.construction), geometry, table, values)


def _geometry(head: Head, symbols: Symbols) -> Geometry | None:
    use = one_profile(head)
    if use.plane is None:
        return None
    angle, count = float(head.rope.radians[use.plane]), len(symbols.names)
    queries, keys = (
        vectors[..., 2 * use.plane : 2 * use.plane + 2].double().cpu().numpy() @ [1, 1j]
        for vectors in (head.queries, head.keys)
    )
    judged = symbols.asked >= 0
    queries, asked = np.take_along_axis(queries, symbols.queries, 1)[judged], symbols.asked[judged]
    offering = symbols.offered[:, 0] >= 0
    keys, offered = keys[offering], symbols.offered[:, 0][offering]
    if symbols.kind != "offset":  # the numbering φ is free: take the order in which the keys lie
        sums = np.array([keys[offered == letter].sum() for letter in range(count)])
        phases = (-np.angle(sums)).argsort().argsort() * 2 * np.pi / count
    else:
        phases, offered = np.arange(count) * angle, np.zeros_like(offered)
    v = np.exp(1j * np.angle((keys * np.exp(1j * phases[offered])).sum()))

    def fit(points: Points, own: Ids) -> float:
        return _ratio((points * np.exp(1j * phases[own]) / v).real.sum(), np.abs(points).sum())

    fits, share = (fit(queries, asked), fit(keys, offered)), use.plane_use[use.plane]
    return Geometry(use.plane, angle, share, *fits, queries, asked, keys, offered, phases)


def _logit_table(head: Head, symbols: Symbols, geometry: Geometry | None) -> LogitTable:
    logits = logit_rows(head, symbols.queries)[:, 0].cpu().numpy()
    size, asked = len(symbols.names), symbols.asked[..., None]
    seen = np.isfinite(logits) & (asked >= 0) & (symbols.offered >= 0)
    cells = np.where(seen, asked * size + symbols.offered, 0)
    wanted = (symbols.offered == asked).argmax(-1, keepdims=True)
    held_out = np.arange(len(logits))[:, None, None] >= len(logits) // 2

    def table(values: Floats, rows: Mask) -> Floats:
        behind = values[rows] - np.take_along_axis(values, wanted, -1).repeat(head.length, -1)[rows]
        counts = np.bincount(cells[rows], minlength=size**2)
        return np.bincount(cells[rows], behind, size**2) / np.where(counts, counts, np.nan)

    def centred(values: Floats, rows: Mask) -> Floats:
        """A constant added to a query's logits changes nothing."""
        kept = np.ma.masked_array(values, ~rows)
        return np.asarray(kept - kept.mean(-1, keepdims=True))[rows]

    predicted = table(logits, seen & ~held_out)[cells]
    tested = seen & held_out & np.isfinite(predicted)
    errors, actual = centred(logits - predicted, tested), centred(logits, tested)
    trained = table(logits, seen)

    def correlation(other: Floats) -> float:
        x, y = centred(trained[cells], seen), centred(other[cells], seen)
        return _ratio(np.dot(x, y), np.linalg.norm(x) * np.linalg.norm(y))

    built = max(
        (table(each, seen) for each in _built_logits(head, symbols, geometry)), key=correlation
    )
    return LogitTable(
        explained=1 - _ratio(np.dot(errors, errors), np.dot(actual, actual)),
        correlation=correlation(built),
        symbols=symbols.names,
        trained=trained.reshape(size, size),
        built=built.reshape(size, size),
        kind=symbols.kind,
    )


def _built_logits(head: Head, symbols: Symbols, geometry: Geometry | None) -> Iterator[Floats]:
    """Index on the head's own planes; or Retrieval with a direction a letter, and on a circle."""
    asked, offered = symbols.asked[..., None], symbols.offered
    if symbols.kind == "offset":
        weights = plane_amplitudes(head).sum((0, 1))[:-1].cpu().numpy()
        waves = np.cos(np.arange(2 * head.length)[:, None] * head.rope.radians) @ weights
        yield waves[np.abs(offered - asked)] / (weights.sum() or 1)
        return
    yield np.where(offered == asked, 1.0, 0.0)
    if geometry is not None:
        yield np.cos(geometry.phases[offered] - geometry.phases[asked])


def _values(
    model: TaskModel,
    task: Task,
    lens: torch.nn.Module,
    writes: torch.Tensor,
    instances: Instances,
    fetched: int,
) -> Values:
    """Earlier layers have carried answers `fetched` hops. Pointers farther off hold none yet."""
    ids = instances.ids
    is_target = ~task.is_pointer(ids)
    targets = writes[torch.as_tensor(is_target)]
    logits = lens((targets - targets.mean(0)).to(model.model.dtype))
    votes = (logits - logits.mean(0))[:, model.encode(np.array(task.target_ids))]
    copied = votes.argmax(-1).cpu().numpy() + task.target_ids.start == ids[is_target]
    rows, steps = np.nonzero(instances.hops[:, None] - np.arange(task.hops) > fetched)
    if len(rows) < 2:
        return Values(float(copied.mean()), None)
    pointers = writes[rows, instances.paths[rows, steps]]
    spreads = (float(each.double().var(0).sum().sqrt()) for each in (pointers, targets))
    return Values(float(copied.mean()), _ratio(*spreads))


def _ratio(part: SupportsFloat, whole: SupportsFloat) -> float:
    return float(part) / float(whole) if whole else np.nan
