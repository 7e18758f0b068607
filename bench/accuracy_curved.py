"""Distributions shaped like posteriors, with exact densities: ridges, funnels, modes and bounds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from bench.accuracy_cases import Case, from_laws
from bench.cases import Generator, Independent, Law, Mixture, Warped
from scipy import stats


@dataclass(frozen=True)
class Funnel:
    """Neal's funnel: v ~ N(mean, sd), and the other columns have the spread exp(slope v / 2)."""

    dim: int
    mean: float = 0.0
    sd: float = 3.0
    slope: float = 1.0

    def rvs(self, size: int, random_state: Generator) -> np.ndarray:
        neck = random_state.normal(self.mean, self.sd, (size, 1))
        others = np.exp(self.slope * neck / 2) * random_state.normal(size=(size, self.dim - 1))
        return np.hstack([neck, others])

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        others = stats.norm.logpdf(x[:, 1:], 0, np.exp(self.slope * x[:, :1] / 2))
        return stats.norm.logpdf(x[:, 0], self.mean, self.sd) + others.sum(axis=1)


@dataclass(frozen=True)
class Ridges:
    """Independent pairs (a, b), with b ~ N(curve(a) + offset, width)."""

    dim: int
    width: float
    offset: float = 0.0
    curve: Callable[[np.ndarray], np.ndarray] = np.square

    def rvs(self, size: int, random_state: Generator) -> np.ndarray:
        along, noise = random_state.normal(size=(2, size, self.dim // 2))
        return np.hstack([along, self.curve(along) + self.offset + self.width * noise])

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        along, across = np.split(x, 2, axis=1)
        given = stats.norm.logpdf(across, self.curve(along) + self.offset, self.width)
        return (stats.norm.logpdf(along) + given).sum(axis=1)


@dataclass(frozen=True)
class Chain:
    """Each column is a wave of the one before, plus noise."""

    dim: int
    width: float

    def rvs(self, size: int, random_state: Generator) -> np.ndarray:
        x = random_state.normal(size=(size, self.dim))
        for column in range(1, self.dim):
            x[:, column] = 1.5 * wave(0.75 * x[:, column - 1]) + self.width * x[:, column]
        return x

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        given = stats.norm.logpdf(x[:, 1:], 1.5 * wave(0.75 * x[:, :-1]), self.width)
        return stats.norm.logpdf(x[:, 0]) + given.sum(axis=1)


@dataclass(frozen=True)
class Products:
    """Independent triples (a, b, c), with c ~ N(a b, width)."""

    dim: int
    width: float

    def rvs(self, size: int, random_state: Generator) -> np.ndarray:
        a, b, noise = random_state.normal(size=(3, size, self.dim // 3))
        return np.hstack([a, b, a * b + self.width * noise])

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        a, b, c = np.split(x, 3, axis=1)
        factors = stats.norm.logpdf(a) + stats.norm.logpdf(b)
        return (factors + stats.norm.logpdf(c, a * b, self.width)).sum(axis=1)


@dataclass(frozen=True)
class Rings:
    """Independent pairs around the unit circle, whose log radius has the spread `width`."""

    dim: int
    width: float

    def rvs(self, size: int, random_state: Generator) -> np.ndarray:
        radii = np.exp(random_state.normal(0, self.width, (size, self.dim // 2)))
        angles = random_state.uniform(0, 2 * np.pi, radii.shape)
        return np.hstack([radii * np.cos(angles), radii * np.sin(angles)])

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        log_radii = np.log(np.hypot(*np.split(x, 2, axis=1)))
        radial = stats.norm.logpdf(log_radii, 0, self.width)
        return (radial - 2 * log_radii - np.log(2 * np.pi)).sum(axis=1)


def wave(values: np.ndarray) -> np.ndarray:
    return np.sin(2 * values)


def modes(dim: int, count: int, sd: float = 1.0, moved: float = 0.0) -> Law:
    rng = np.random.default_rng(1)
    centres = 3 * rng.normal(size=(count, dim)) + moved * rng.normal(size=(count, dim)) / dim**0.5
    return Mixture(*(stats.multivariate_normal(centre, sd**2) for centre in centres))


def gaussian_fit(law: Law) -> Law:
    rows = law.rvs(200_000, np.random.default_rng(3))
    return stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T))


def turned(law: Law, *, is_rotated: bool) -> Law:
    """With its columns shuffled or rotated, in the same way for all laws of one dimension."""
    dim = law.rvs(2, np.random.default_rng(0)).shape[1]
    rng = np.random.default_rng(0)
    matrix = (
        stats.ortho_group.rvs(dim, random_state=rng) if is_rotated else rng.permutation(np.eye(dim))
    )
    return Warped(law, lambda x: x @ matrix, lambda x: x @ matrix.T)


def curved_pairs() -> dict[str, tuple[Law, Law]]:
    uniform = stats.uniform()
    return {
        "funnel, same": (Funnel(20), Funnel(20)),
        "funnel, lost neck": (Funnel(20, 1, 2), Funnel(20)),
        "funnel, other slope": (Funnel(20), Funnel(20, slope=0.8)),
        "funnel, its Gaussian fit": (Funnel(10, sd=1), gaussian_fit(Funnel(10, sd=1))),
        "ridges, moved, D=2": (Ridges(2, 0.1), Ridges(2, 0.1, offset=0.1)),
        "ridges, moved, D=20": (Ridges(20, 0.3), Ridges(20, 0.3, offset=0.1)),
        "ridges, narrower, D=10": (Ridges(10, 0.1), Ridges(10, 0.2)),
        "ridges, narrower, D=20": (Ridges(20, 0.2), Ridges(20, 0.3)),
        "ridges, their Gaussian fit": (Ridges(4, 0.4), gaussian_fit(Ridges(4, 0.4))),
        "modes, wider": (modes(20, 8), modes(20, 8, sd=1.3)),
        "modes, moved": (modes(20, 8), modes(20, 8, moved=1.4)),
        "at the bounds": (Independent(stats.beta(0.5, 0.5), 20), Independent(uniform, 20)),
        "off the bounds": (Independent(stats.beta(2, 2), 30), Independent(uniform, 30)),
    }


def shape_pairs() -> dict[str, tuple[Law, Law]]:
    """One pair of each shape, with few enough columns to be rotated."""
    return {
        "parabolas": (Ridges(10, 0.1), Ridges(10, 0.2)),
        "waves": (Ridges(8, 0.1, curve=wave), Ridges(8, 0.2, curve=wave)),
        "funnel": (Funnel(8, sd=1.5), Funnel(8, sd=1.5, slope=0.5)),
        "chain": (Chain(8, 0.2), Chain(8, 0.3)),
        "products": (Products(9, 0.15), Products(9, 0.3)),
        "rings": (Rings(8, 0.05), Rings(8, 0.1)),
    }


def curved(n: int = 2000) -> list[Case]:
    return _cases(curved_pairs(), n, is_rotated=False)


def shapes(n: int = 2000, *, is_rotated: bool = False) -> list[Case]:
    return _cases(shape_pairs(), n, is_rotated=is_rotated)


def _cases(pairs: dict[str, tuple[Law, Law]], n: int, *, is_rotated: bool) -> list[Case]:
    return [
        from_laws(name, turned(p, is_rotated=is_rotated), turned(q, is_rotated=is_rotated), n, n)
        for name, (p, q) in pairs.items()
    ]
