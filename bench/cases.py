"""Families of laws whose densities are known, for the accuracy benchmarks."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import stats
from scipy.special import logsumexp

Generator = np.random.Generator
TRUTH_ROWS = 200_000


class Law(Protocol):
    """The part of SciPy's frozen distributions that is used."""

    def rvs(self, size: int, random_state: Generator) -> np.ndarray: ...

    def logpdf(self, x: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Independent:
    """`dim` independent copies of a univariate law."""

    law: Any
    dim: int

    def rvs(self, size: int, random_state: Generator) -> np.ndarray:
        return self.law.rvs(size=(size, self.dim), random_state=random_state)

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        return self.law.logpdf(x).sum(axis=1)


class Mixture:
    """Equal parts of several laws."""

    def __init__(self, *parts: Law) -> None:
        self.parts = parts

    def rvs(self, size: int, random_state: Generator) -> np.ndarray:
        draws = np.stack([p.rvs(size=size, random_state=random_state) for p in self.parts])
        return draws[random_state.integers(len(self.parts), size=size), np.arange(size)]

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        return logsumexp([p.logpdf(x) for p in self.parts], axis=0) - np.log(len(self.parts))


@dataclass(frozen=True)
class Warped:
    """A law's image under an invertible map. `log_slope` is the inverse's log Jacobian."""

    law: Law
    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]
    log_slope: Callable[[np.ndarray], Any] = lambda x: 0.0

    def rvs(self, size: int, random_state: Generator) -> np.ndarray:
        return self.forward(self.law.rvs(size=size, random_state=random_state))

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        return self.law.logpdf(self.inverse(x)) + self.log_slope(x)


def bend(x: np.ndarray, by: float = 0.7) -> np.ndarray:
    """Add a parabola of each even column to the next."""
    bent = x.copy()
    bent[:, 1::2] += by * (x[:, : x.shape[1] // 2 * 2 : 2] ** 2 - 1)
    return bent


def families(dim: int) -> dict[str, tuple[Law, Law]]:
    """Sixteen pairs (p, q), in two or more dimensions."""
    normal, student = stats.multivariate_normal, stats.multivariate_t
    eye, zero, unit = np.eye(dim), np.zeros(dim), np.ones(dim) / np.sqrt(dim)
    e0, e1 = eye[:2]
    standard, units = normal(zero, eye), np.logspace(-1.5, 1.5, dim)  # their product is 1

    def banded(r: float) -> np.ndarray:
        return r ** np.abs(np.subtract.outer(np.arange(dim), np.arange(dim)))

    def each(law: Any) -> Independent:
        return Independent(law, dim)

    def warped(pair: tuple[Law, Law], *maps: Callable) -> tuple[Law, Law]:
        return Warped(pair[0], *maps), Warped(pair[1], *maps)

    correlated = normal(zero, banded(0.5)), normal(1.5 * unit, banded(0.2))
    flat = eye - 0.95**2 * np.outer(e0, e0)
    return {
        "same": (standard, standard),
        "shift": (standard, normal(2 * unit, eye)),
        "wide": (normal(zero, 1.5 * eye), standard),
        "narrow": (normal(zero, 0.6 * eye), standard),
        "iso-corr": (standard, normal(zero, banded(0.4))),
        "corr-iso": (normal(zero, banded(0.65)), standard),
        "units": warped(correlated, lambda x: x * units, lambda x: x / units),
        "lognormal": warped(correlated, np.exp, np.log, lambda x: -np.log(x).sum(axis=1)),
        "t3": (each(stats.t(3)), each(stats.t(3, loc=2 / np.sqrt(dim)))),
        "joint-t4": (student(zero, eye, 4), student(1.5 * unit, eye, 4)),
        "cube": (each(stats.uniform()), each(stats.uniform(-0.5 / dim, 1 + 1 / dim))),
        "gamma": (each(stats.gamma(2)), each(stats.gamma(2, scale=1 + 1.2 / np.sqrt(dim)))),
        "banana": warped((standard, normal(1.5 * unit, eye)), bend, lambda x: bend(x, -0.7)),
        "bimodal": (Mixture(normal(0.95 * e0, flat), normal(-0.95 * e0, flat)), standard),
        "clusters": (
            Mixture(normal(4 * e0, eye), normal(-4 * e0, eye)),
            Mixture(normal(4 * e0 + 1.5 * e1, eye), normal(-4 * e0 - 1.5 * e1, eye)),
        ),
        "laplace": (standard, each(stats.laplace(scale=0.5**0.5))),
    }


def expectation(law: Law, of: Callable[[np.ndarray], np.ndarray], rows: int = TRUTH_ROWS) -> float:
    """A mean under `law`, by Monte Carlo with a fixed seed."""
    return float(np.mean(of(law.rvs(size=rows, random_state=np.random.default_rng(1)))))


def true_kl(p: Law, q: Law, rows: int = TRUTH_ROWS) -> float:
    return expectation(p, lambda x: p.logpdf(x) - q.logpdf(x), rows)


def generator_for(name: str, seed: int) -> Generator:
    """Draws that do not depend on which other cases are run."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])
