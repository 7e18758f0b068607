"""Variables that are independent given others, or linked; series; and causal graphs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from bench.null_cases import autoregressive
from scipy import signal, special, stats

Generator = np.random.Generator
Triple = tuple[Any, Any, Any]  # x, z and the conditions
CURVES = [lambda t: t, np.square, lambda t: t**3, np.tanh, lambda t: np.exp(-np.abs(t))]


def post_nonlinear(rng: Generator, n: int, dim: int, link: float) -> Triple:
    """After Strobl et al. 2019: random curves of the conditions' mean and noise."""
    given = rng.normal(size=(n, dim))
    shared = given.mean(axis=1) + link * 0.7 * rng.normal(size=n)
    x, z = (CURVES[rng.integers(5)](shared + rng.normal(size=n)) for _ in "xz")
    return x, z, given


def strong_cause(rng: Generator, n: int, dim: int, link: float) -> Triple:
    given = rng.normal(size=(n, dim))
    shared = given.sum(axis=1) / dim**0.5 + link * 0.2 * rng.normal(size=n)
    x, z = (CURVES[rng.integers(5)](shared + 0.3 * rng.normal(size=n)) for _ in "xz")
    return x, z, given


def mixed(rng: Generator, n: int, dim: int, link: float) -> Triple:
    """The conditions are codes of four levels and numbers by turns; x is a flag, and z a count."""
    given = rng.normal(size=(n, dim))
    given[:, ::2] = rng.integers(4, size=given[:, ::2].shape)
    effects = [
        np.sin(2 * column) if j % 2 else rng.permutation([-1, -0.3, 0.3, 1])[column.astype(int)]
        for j, column in enumerate(given.T)
    ]
    cause = stats.zscore(sum(effects) + (effects[0] * effects[1] if dim > 1 else 0))
    x = (rng.random(n) < special.expit(1.5 * cause)) * 1.0
    return x, rng.poisson(np.exp(1 + 0.6 * cause + link * 0.2 * x)) * 1.0, given


def network(rng: Generator, n: int, dim: int, link: float) -> Triple:
    """A random network of the conditions drives both."""
    given = rng.normal(size=(n, dim))
    hidden = np.tanh(given @ rng.normal(0, 2 / dim**0.5, (dim, 8)) + rng.normal(size=8))
    cause = stats.zscore(hidden @ rng.normal(size=8))
    e, f = rng.normal(size=(2, n))
    return cause + 0.4 * e, cause + 0.4 * (f + link * 0.5 * np.abs(e)), given


TASKS = {task.__name__: task for task in (post_nonlinear, strong_cause, mixed, network)}


def skewed_sums(rng: Generator) -> dict[str, Any]:
    given = rng.lognormal(size=(500, 3))
    x, z = given.sum(axis=1) + 0.2 * rng.exponential(size=(2, 500))
    return {"x": x, "z": z, "given": given}


def shared_spread(rng: Generator) -> dict[str, Any]:
    given = rng.normal(size=(500, 2))
    x, z = np.exp(0.7 * given[:, 0]) * rng.normal(size=(2, 500))
    return {"x": x, "z": z, "given": given}


def many_levels(rng: Generator) -> dict[str, Any]:
    level = rng.integers(150, size=1000)
    x, z = rng.normal(0, 2, 150)[level] + rng.normal(size=(2, 1000))
    return {"x": x, "z": z, "given": pd.Categorical(level)}


def categories(rng: Generator) -> dict[str, Any]:
    """As in a Bayesian network: each combination of the conditions has its own shares."""
    given = rng.integers(3, size=(1000, 3))
    shares = rng.dirichlet(np.ones(3), (2, 27))[:, given @ [9, 3, 1]]
    x, z = (rng.random((2, 1000, 1)) > shares.cumsum(axis=2)).sum(axis=2)
    return {"x": pd.Categorical(x), "z": pd.Categorical(z), "given": given.astype(str)}


def rare_flags(rng: Generator) -> dict[str, Any]:
    given = rng.normal(size=500)
    x, z = rng.random((2, 500)) < special.expit(given - 3.3)
    return {"x": x, "z": z, "given": given}


def series(rng: Generator) -> dict[str, Any]:
    given, e, f = autoregressive(rng, 1000, 3, 0.9).T
    return {"x": given + e, "z": np.tanh(given) + f, "given": given}


def users(rng: Generator) -> dict[str, Any]:
    user = rng.integers(60, size=600)
    given, e, f = rng.normal(size=(3, 60))[:, user] + 0.5 * rng.normal(size=(3, 600))
    return {"x": given + e, "z": given + f, "given": given, "groups": user}


def weighted(rng: Generator) -> dict[str, Any]:
    x, z, given = strong_cause(rng, 500, 2, 0)
    return {"x": x, "z": z, "given": given, "weights": rng.lognormal(0, 0.7, 500)}


def counted(rng: Generator) -> dict[str, Any]:
    given = rng.integers(6, size=20_000)
    x, z = rng.binomial(3, rng.uniform(0.2, 0.8, (2, 6))[:, given])
    rows, counts = np.unique(np.c_[x, z, given], axis=0, return_counts=True)
    return {"x": rows[:, 0], "z": rows[:, 1], "given": rows[:, 2], "counts": counts}


NULLS: dict[str, Callable[[Generator], dict[str, Any]]] = {
    "sums of log-normal conditions, 500 rows": skewed_sums,
    "a spread that both share, 500 rows": shared_spread,
    "a condition of 150 levels, 1,000 rows": many_levels,
    "categories given three categories, 1,000 rows": categories,
    "two 5% flags, 500 rows": rare_flags,
    "AR(0.9) in all three, 1,000 rows": series,
    "60 users of 10 rows, groups=": users,
    "log-normal weights, 500 rows": weighted,
    "20,000 observations as counts=": counted,
}


def driven(rng: Generator, link: float, n: int = 1000, memory: float = 0.9) -> dict[str, Any]:
    source = autoregressive(rng, n, 1, memory)[:, 0]
    drive = link * 0.15 * np.roll(source, 1) + rng.normal(size=n)
    return {"source": source, "target": signal.lfilter([1], [1, -memory], drive)}


def squared(rng: Generator, link: float) -> dict[str, Any]:
    source = autoregressive(rng, 1000, 1, 0.5)[:, 0]
    drive = link * 0.12 * np.roll(source, 1) ** 2 + rng.normal(size=1000)
    return {"source": source, "target": signal.lfilter([1], [1, -0.5], drive)}


def filtered(rng: Generator, link: float) -> dict[str, Any]:
    """Both pass a low-pass filter, forwards and backwards, as recordings of the brain do."""
    source, noise = rng.normal(size=(2, 2000))
    pair = [source, noise + link * 0.5 * np.roll(source, 1)]
    source, target = signal.filtfilt(*signal.butter(4, 0.06), pair)[:, 250:-250]
    return {"source": source, "target": target}


def echo(rng: Generator, link: float) -> dict[str, Any]:
    """The target remembers two steps, and the source repeats it a step later, with noise."""
    noise, blur = rng.normal(size=(2, 1000))
    target = signal.lfilter([1], [1, 0, -0.9], noise + link * 0.15 * np.roll(blur, 1))
    return {"source": np.roll(target, 1) + 0.3 * blur, "target": target}


def trials(rng: Generator, link: float, count: int) -> dict[str, Any]:
    steps = 1000 // count
    runs = [driven(rng, link, steps, 0.7) for _ in range(count)]
    joined = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
    return joined | {"groups": np.arange(count).repeat(steps)}


SERIES: dict[str, Callable[[Generator, float], dict[str, Any]]] = {
    "AR(0.9), a linear drive": driven,
    "AR(0.5), driven by the square": squared,
    "low-pass filtered": filtered,
    "the source echoes the target": echo,
    "4 trials of 250 steps": partial(trials, count=4),
    "50 trials of 20 steps": partial(trials, count=50),
}


def causal_graph(rng: Generator, n: int, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of a random non-linear model with additive noise, and which pairs have an edge."""
    curves = [np.square, lambda t: np.tanh(2 * t), lambda t: np.sin(2 * t), np.abs]
    edges = np.triu(rng.random((nodes, nodes)) < 2 / (nodes - 1), 1)
    rows = rng.normal(size=(n, nodes))
    for child in range(nodes):
        for parent in np.flatnonzero(edges[:, child]):
            effect = stats.zscore(curves[rng.integers(4)](rows[:, parent]))
            rows[:, child] += rng.choice([-1, 1]) * effect
        rows[:, child] = stats.zscore(rows[:, child])
    return rows, edges | edges.T
