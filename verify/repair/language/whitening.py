"""Coordinates in which a step of any weight moves a head's logits about equally.

Trained queries and keys have a few huge directions. A plain step along those undoes the head, so
a rate that is safe there would leave all the others where they are.
"""

import torch
from torch import Tensor

from ropeproof.verify.repair.language.projections import Site

SHARED = 5
"""The principal directions of a layer's input that every head's change may read."""
CONSTANT = 8
"""The weight of the constant feature. It carries a head's taste for distances, which must move
far, and which every token tells of."""
RIDGE = 0.01
"""Of the median variance. Directions with less would magnify any drift in the input."""


def features(inputs: Tensor, matrix: Tensor) -> Tensor:
    """(heads, features, inputs): a constant, the shared directions, and what each head reads."""
    inputs, matrix = inputs.double(), matrix.double()
    variances, axes = torch.linalg.eigh(inputs.T @ inputs / len(inputs))
    moments = axes * _floored(variances) @ axes.T
    constant = torch.linalg.solve(moments, inputs.mean(0))
    shared = torch.cat([constant[None], axes.T[-SHARED - 1 : -1]])
    lower = torch.linalg.cholesky(shared @ moments @ shared.T)
    shared = torch.linalg.solve_triangular(lower, shared, upper=False)
    own = matrix - matrix @ moments @ shared.T @ shared
    shared[0] *= CONSTANT
    own = _inverse_root(own @ moments @ own.mT) @ own
    return torch.cat([shared.expand(len(own), -1, -1), own], 1).float()


def unit_steps(site: Site, queries: Tensor, keys: Tensor, distances: Tensor) -> list[Tensor]:
    """For the queries and for the keys, from a (heads, n, width) sample of each before its norm."""
    finished = site.queries.finished(queries), site.keys.finished(keys)
    asking = site.new.moved(finished[0], distances).double().reshape(len(keys), -1, keys.shape[-1])
    seen = site.new.moved(finished[1], -distances).double()
    seen -= seen.mean(1, keepdim=True)  # what all keys share changes no attention
    by_keys, by_queries = (_inverse_root(x.mT @ x / x.shape[1]).float() for x in (seen, asking))
    steps = by_keys.repeat_interleave(len(queries) // len(keys), 0), by_queries
    return [
        step / site.scale * (_size(made) / _size(normed)).nan_to_num(1).detach()
        for step, made, normed in zip(steps, (queries, keys), finished, strict=True)
    ]


def steadied(steps: Tensor) -> Tensor:
    """The identity, but less along the directions in which `steps` are shorter than most."""
    axes, sizes, _ = torch.linalg.svd(steps)
    shares = (sizes / sizes.median(-1, keepdim=True).values).nan_to_num(0).clamp(max=1)
    steady: Tensor = axes * shares[:, None] @ axes.mT
    return steady


def _size(vectors: Tensor) -> Tensor:
    return vectors.square().mean((1, 2), keepdim=True).sqrt()


def _inverse_root(moments: Tensor) -> Tensor:
    variances, axes = torch.linalg.eigh(moments)
    root: Tensor = axes * _floored(variances).rsqrt()[..., None, :] @ axes.mT
    return root.nan_to_num(0, 0, 0)  # a head of zeros stays so


def _floored(variances: Tensor) -> Tensor:
    """The median is of the directions that vary at all."""
    varying = variances.where(variances > 1e-12 * variances[..., -1:], torch.nan)
    return variances.clamp(min=0) + RIDGE * varying.nanmedian(-1, keepdim=True).values
