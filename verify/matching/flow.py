"""The flow of the answer through the layers (Figure 3), as the model's own read-out sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ropeproof.constructions.catalogue import construction_named
from ropeproof.theory import Task, task_named
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.results import Result
from ropeproof.theory.tasks.base import NOWHERE, Instances
from ropeproof.theory.tasks.multi_hop import multi_hop
from ropeproof.theory.tasks.naming import TaskLike
from ropeproof.verify import plotting
from ropeproof.verify.matching.task_patterns import resolved
from ropeproof.verify.models.interception import running
from ropeproof.verify.models.opened import Model
from ropeproof.verify.models.task_model import TaskModel

FLOW_SAMPLES = 128


@dataclass(frozen=True, eq=False)
class Flow(Result):
    """One instance with the most hops, layer by layer, and the mean over many."""

    task: str
    tokens: list[str]
    path: list[int]
    answers: list[str | None]
    """The target that each position leads to."""
    ideal: list[list[str | None]]
    """The tokens after each round of Index or Retrieval, and then of Reflexive."""
    trained: list[list[str]]
    """The target that ranks first at each position, read out after each layer."""
    arrived: dict[int, list[float]]
    """By hops: the share of instances whose last position reads as the answer after each layer."""

    def table(self) -> list[dict[str, Any]]:
        """Each position of the instance, with the target that it reads as after each layer."""
        return [
            {"position": at, "token": token, "on_path": at in self.path, "answer": self.answers[at]}
            | {f"after_layer_{layer}": read[at] for layer, read in enumerate(self.trained)}
            for at, token in enumerate(self.tokens)
        ]


@checked
@torch.no_grad()
def answer_flow(
    model: Model, samples: int = FLOW_SAMPLES, seed: int = 0, *, task: TaskLike | None = None
) -> Flow:
    """The instance shown is the first of the longest paths, whether the model solves it or not."""
    model = TaskModel.of(model, task)
    task, read_out = multi_hop(model.task, "The flow of the answer"), model.logit_lens()
    instances = task.sample(samples, np.random.default_rng([seed, 3]))
    with running(model.model):
        states = model.model.base_model(
            model.encode(instances.ids), output_hidden_states=True, use_cache=False
        ).hidden_states

    def lens(rows: int | slice, positions: int | slice) -> torch.Tensor:
        *inner, last = (state[rows, positions] for state in states[1:])  # the last is normed
        early = (read_out(state) for state in inner)
        return torch.stack([*early, model.model.get_output_embeddings()(last)])

    right = (lens(slice(None), -1).argmax(-1) == model.encode(instances.answers)).cpu().numpy()
    shown = int(instances.hops.argmax())
    answers = resolved(task, instances)[shown]
    top = lens(shown, slice(None))[..., model.encode(np.array(task.target_ids))].argmax(-1)
    return Flow(
        task.name,
        tokens=task.decode(instances.ids[shown].tolist()),
        path=instances.paths[shown, : instances.hops[shown] + 1].tolist(),
        answers=[None if token == NOWHERE else task.vocabulary[token] for token in answers],
        ideal=_rounds(task, instances, shown, len(top)),
        trained=[task.decode(row) for row in (top + task.target_ids.start).tolist()],
        arrived={
            hops: right[:, instances.hops == hops].mean(1).tolist()
            for hops in np.unique(instances.hops).tolist()
        },
    )


def _rounds(task: Task, instances: Instances, row: int, layers: int) -> list[list[str | None]]:
    tokens: list[str | None] = [*task.decode(instances.ids[row].tolist())]
    rounds = []
    for layer in range(layers):
        if layer < task.hops:
            tokens = [*construction_named(task.construction).function(tokens)]
        rounds.append(tokens)
    return rounds


@checked
def plot_flow(flow: Flow) -> Figure:
    """The ideal rounds and the trained layers on one instance, then the mean over instances."""
    height = max(3.2, 0.24 * len(flow.ideal) + 1.7)
    figure, grid = plotting.panels(1, 3, (13, height), width_ratios=[5, 5, 3])
    for panel, ax in zip(flow_panels(flow), grid, strict=True):
        panel(ax)
    figure.suptitle("Shaded positions hold the target that their pointers lead to")
    return figure


def flow_panels(flow: Flow) -> list[plotting.Panel]:
    function = str(task_named(flow.task).construction).title()
    return [
        partial(_grid, flow, flow.ideal, f"hand-built: rounds of {function}, then Reflexive"),
        partial(_grid, flow, flow.trained, "trained: each layer's read-out"),
        partial(_arrivals, flow),
    ]


def _arrivals(flow: Flow, ax: Axes) -> None:
    for (hops, shares), dashes in zip(flow.arrived.items(), cycle(("-", "--", "-.", ":"))):
        ax.plot(shares, f"o{dashes}", markersize=3, label=f"{hops} hop{'s' * (hops > 1)}")
    ax.set(xlabel="after layer", ylabel="share read as the answer", ylim=(-0.03, 1.03))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_title("trained: the last position", fontsize=11)
    ax.legend(frameon=False, fontsize=9)


def _grid(flow: Flow, cells: Sequence[Sequence[str | None]], title: str, ax: Axes) -> None:
    """Positions that lead nowhere stay blank."""
    defined = np.array([answer is not None for answer in flow.answers])
    arrived = defined & (np.array(cells, dtype=object) == np.array(flow.answers, dtype=object))
    shades = ListedColormap(["white", plotting.SKY])
    ax.imshow(arrived, cmap=shades, vmin=0, vmax=1, aspect="auto", interpolation="none")
    for (layer, position), there in np.ndenumerate(arrived):
        if defined[position] and (text := cells[layer][position]):
            colour = plotting.BLACK if there else plotting.GREY
            ax.text(position, layer, text, ha="center", va="center", fontsize=8, color=colour)
    ax.set_xticks(range(len(flow.tokens)), flow.tokens, fontsize=8)
    for position in flow.path:
        ax.get_xticklabels()[position].set(color=plotting.VERMILION, fontweight="bold")
    ax.yaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    ax.set(xlabel="input (the path is in bold)", ylabel="after layer")
    ax.set_title(title, fontsize=11)
