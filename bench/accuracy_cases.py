"""Suites of sample pairs whose KL divergence is known: laws with densities, and tilted tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from bench.cases import Generator, Independent, Law, Mixture, Warped, families, true_kl
from scipy import stats
from scipy.special import expit, ndtri

Pair = tuple[np.ndarray, np.ndarray]
# File, how to read it, and how many of its columns are measurements.
TABLES = {
    "htru": ("HTRU_2.csv", {}, 8),
    "magic": ("magic04.csv", {"header": None}, 10),
    "wine": ("winequality-white.csv", {"sep": ";"}, 11),
}


@dataclass(frozen=True)
class Case:
    name: str
    find_truth: Callable[[], float]
    draw: Callable[[Generator], Pair]
    tilt: tuple[np.ndarray, np.ndarray, int, int] | None = None  # the arguments of `from_tilt`

    @cached_property
    def truth(self) -> float:
        return self.find_truth()


def from_laws(name: str, p: Law, q: Law, n: int, m: int) -> Case:
    def draw(rng: Generator) -> Pair:
        return p.rvs(size=n, random_state=rng), q.rvs(size=m, random_state=rng)

    return Case(f"{name} {n}:{m}", partial(true_kl, p, q), draw)


def from_tilt(name: str, rows: np.ndarray, log_odds: np.ndarray, n: int, m: int) -> Case:
    """Real rows go to x with odds exp(log_odds), or else to y, so the density ratio is known."""
    share = expit(log_odds)

    def draw(rng: Generator) -> Pair:
        to_x = rng.random(len(rows)) < share
        return rng.permutation(rows[to_x])[:n], rng.permutation(rows[~to_x])[:m]

    truth = partial(stats.entropy, share, 1 - share)
    return Case(f"{name} {n}:{m}", lambda: float(truth()), draw, (rows, log_odds, n, m))


def read_tables(data: Path | None) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each table's name, distinct rows and their normal scores. There are none without `data`."""
    for name, (file, options, width) in TABLES.items() if data else ():
        table = pd.read_csv(data / "tabular" / file, **options)
        rows = np.unique(table.iloc[:, :width].to_numpy(float), axis=0)
        yield name, rows, ndtri(stats.rankdata(rows, axis=0) / (len(rows) + 1))


def synthetic(dims: tuple[int, ...] = (2, 5, 10, 20), n: int = 500, m: int = 500) -> list[Case]:
    return [
        from_laws(f"{name} D={dim}", p, q, n, m)
        for dim in dims
        for name, (p, q) in families(dim).items()
    ]


def real(data: Path | None, n: int = 600, m: int = 600) -> list[Case]:
    cases = []
    for table, rows, s in read_tables(data):
        blend = s @ np.random.default_rng(3).normal(size=s.shape[1])
        blend /= blend.std()
        tilts = {
            "none": np.zeros(len(rows)),
            "linear": 1.3 * s[:, 0] + 0.6 * s[:, 3],
            "spread": 0.9 * (1 - s[:, 1] ** 2).clip(-4),
            "product": (1.5 * s[:, 2] * s[:, 5]).clip(-4, 4),
            "dense": 3 * blend,
            "wave": 2 * np.sin(2.5 * blend),
        }
        cases += [from_tilt(f"{table} {name}", rows, odds, n, m) for name, odds in tilts.items()]
    return cases


def rugged_tilts(rows: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Log odds of the kinds that business rules and models make: not smooth, and not additive."""
    rng, s = np.random.default_rng(seed), ndtri(stats.rankdata(rows, axis=0) / (len(rows) + 1))
    dim = s.shape[1]

    def rule() -> np.ndarray:
        columns = rng.choice(dim, 3, replace=False)
        return np.all(rng.choice([-1, 1], 3) * s[:, columns] > rng.uniform(-0.8, 0.2, 3), axis=1)

    def scaled(odds: np.ndarray) -> np.ndarray:
        return (1.8 * (odds - odds.mean()) / odds.std()).clip(-4, 4)

    hidden = np.tanh(2 * s @ rng.normal(size=(dim, 8)) / np.sqrt(dim) + rng.normal(size=8))
    return {
        "none": np.zeros(len(rows)),
        "net": scaled(hidden @ rng.normal(size=8)),
        "rules": scaled(sum(rng.choice([-1, 1]) * rule() for _ in range(6))),
        "3-way": 1.5 * np.sign(s[:, rng.choice(dim, 3, replace=False)].prod(axis=1)),
    }


def large(data: Path | None, n: int = 6000) -> list[Case]:
    """Samples of production size."""
    rng = np.random.default_rng(2)
    wide = rng.standard_t(5, (20_000, 4)) @ rng.normal(size=(4, 24)) + rng.normal(size=(20_000, 24))
    tables = {name: rows for name, rows, _ in read_tables(data) if name != "wine"} | {"wide": wide}
    return [
        from_tilt(f"{table} {name}", rows, odds, n, n)
        for table, rows in tables.items()
        for name, odds in rugged_tilts(rows, seed=1).items()
    ]


def unequal(data: Path | None) -> list[Case]:
    """A small batch against a large reference, and the reverse."""
    cases = []
    for n, m in ((200, 1500), (1500, 200)):
        cases += synthetic((10,), n, m)
        cases += [case for case in real(data, n, m) if case.name.split()[1] in ("none", "linear")]
    return cases


@dataclass(frozen=True)
class Parity:
    """A standard normal law, tilted so that the first three columns' product is mostly positive."""

    dim: int
    share: float = 0.95

    def rvs(self, size: int, random_state: Generator) -> np.ndarray:
        x = random_state.normal(size=(size, self.dim))
        wanted = np.where(random_state.random(size) < self.share, 1, -1)
        x[:, 0] *= wanted * np.sign(x[:, :3].prod(axis=1))
        return x

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        shares = np.where(x[:, :3].prod(axis=1) > 0, self.share, 1 - self.share)
        return stats.norm.logpdf(x).sum(axis=1) + np.log(2 * shares)


def awkward_families(dim: int) -> dict[str, tuple[Law, Law]]:
    """Pairs that no single Gaussian or sum of per-column terms describes, and large divergences."""
    normal, student, rng = stats.multivariate_normal, stats.multivariate_t, np.random.default_rng(7)
    eye, zero, unit = np.eye(dim), np.zeros(dim), np.ones(dim) / np.sqrt(dim)
    standard, turn = normal(zero, eye), stats.ortho_group.rvs(dim, random_state=rng)
    centres, moves = rng.normal(size=(2, 5, dim)) / np.sqrt(dim)
    thin = turn * np.logspace(0, -4, dim)

    def each(law: Law) -> Independent:
        return Independent(law, dim)

    def mapped(matrix: np.ndarray, *pair: Law) -> tuple[Law, ...]:
        inverse = np.linalg.inv(matrix)  # its Jacobian cancels in a divergence
        return tuple(Warped(law, lambda x: x @ matrix.T, lambda x: x @ inverse.T) for law in pair)

    def crossed(r: float) -> Law:
        return normal(zero, eye + r * (np.outer(*eye[:2]) + np.outer(*eye[1::-1])))

    def wishart() -> Law:
        return normal(zero, np.cov(rng.normal(size=(dim, 5 * dim))))

    return {
        "far": (standard, normal(3.5 * unit, eye)),
        "slight": (standard, normal(0.4 * unit, 1.05 * eye)),
        "covariances": (wishart(), wishart()),
        "cauchy": (each(stats.cauchy()), each(stats.cauchy(2 / np.sqrt(dim)))),
        "tails": (standard, student(zero, eye, 3)),
        "beta": (each(stats.beta(2, 5)), each(stats.beta(2, 5 - 4 / np.sqrt(dim)))),
        "collinear": mapped(thin, standard, normal(1.5 * unit, 1.2 * eye)),
        "turned-skew": mapped(turn, each(stats.expon()), each(stats.expon(0, 1 + 2 / dim**0.5))),
        "cross": (Mixture(crossed(0.9), crossed(-0.9)), standard),
        "parity": (Parity(dim), standard),
        "five-blobs": (
            Mixture(*(normal(5 * c, eye) for c in centres)),
            Mixture(*(normal(5 * c + 1.5 * v, eye) for c, v in zip(centres, moves, strict=True))),
        ),
        "new-cluster": (
            Mixture(*[standard] * 4, normal(3 * unit, 0.3 * eye)),
            Mixture(*[standard] * 39, normal(3 * unit, 0.3 * eye)),
        ),
    }


def awkward(data: Path | None) -> list[Case]:
    """Harder laws, and tilts by steps, distances and three-way products, at 1,000 rows."""
    cases = [
        from_laws(f"{name} D={dim}", p, q, 1000, 1000)
        for dim in (3, 12)
        for name, (p, q) in awkward_families(dim).items()
    ]
    for table, rows, s in read_tables(data):
        distances = np.linalg.norm(s[:, :5] - 0.5, axis=1)
        tilts = {
            "box": 3 * ((s[:, 0] > 0) & (s[:, 4] < 0.5)) - 1.0,
            "checks": 1.5 * np.sign(s[:, 1] * s[:, 6]),
            "ball": 2 * (np.median(distances) - distances).clip(-2),
            "triple": 2 * np.tanh(2 * s[:, 0] * s[:, 3] * s[:, 7]),
        }
        cases += [from_tilt(f"{table} {t}", rows, odds, 1000, 1000) for t, odds in tilts.items()]
    return cases


def extreme() -> list[Case]:
    """One column, 30 rows, and 50 columns."""
    lines = {
        "same": (stats.norm(), stats.norm()),
        "shift": (stats.norm(), stats.norm(1)),
        "narrow": (stats.norm(0, 0.2), stats.norm()),
        "edges": (stats.uniform(), stats.uniform(-0.5, 2)),
        "skew": (stats.expon(), stats.expon(0, 3)),
        "cauchy": (stats.cauchy(), stats.cauchy(2)),
    }
    cases = [
        from_laws(f"{name} D=1", Independent(p, 1), Independent(q, 1), n, n)
        for n in (30, 500)
        for name, (p, q) in lines.items()
    ]
    some = ("same", "shift", "narrow", "iso-corr", "lognormal", "joint-t4")
    for dim, n in ((3, 30), (10, 30), (50, 1000)):
        cases += [case for case in synthetic((dim,), n, n) if case.name.split()[0] in some]
    return cases


def narrow() -> list[Case]:
    """A tight posterior inside a wide prior, with a true KL from 5 to 25."""
    normal, student, eye = stats.multivariate_normal, stats.multivariate_t, np.eye(5)
    pairs = {f"normal {s}": (normal(cov=s**2 * eye), normal(cov=eye)) for s in (0.22, 0.1, 0.004)}
    pairs["flat"] = normal(np.full(5, 0.4), 0.02**2 * eye), Independent(stats.uniform(), 5)
    pairs["gamma"] = Independent(stats.gamma(3, 1.5, 0.1), 5), Independent(stats.gamma(2), 5)
    pairs["t5"] = student(np.full(5, 0.5), 0.01 * eye, 5), student(np.zeros(5), eye, 5)
    return [from_laws(name, p, q, 3000, 3000) for name, (p, q) in pairs.items()]


def sparse() -> list[Case]:
    """A few pairs among many columns are correlated in x alone; the columns may have two modes."""

    def case(n: int, dim: int, pairs: int, gap: float) -> Case:
        def draw(rng: Generator) -> Pair:
            x, y = z = rng.normal(size=(2, n, dim))
            x[:, :pairs] = 0.6 * x[:, :pairs] + 0.8 * x[:, -pairs:]
            x, y = z + gap * np.tanh(4 * z)  # rising, so the divergence stays
            return x, y

        return Case(f"{pairs} of {dim}, gap {gap}", lambda: -pairs * np.log(0.6), draw)

    shapes = (200, 10, 1), (500, 30, 1), (500, 30, 3), (1000, 50, 2)
    return [case(*shape, gap) for shape in shapes for gap in (0, 3)]


def wild() -> list[Case]:
    """The families at D = 5, with 1e9 in one row of y, which hardly changes the divergence."""

    def spoiled(case: Case, rng: Generator) -> Pair:
        x, y = case.draw(rng)
        y[0] = 1e9
        return x, y

    return [replace(case, draw=partial(spoiled, case)) for case in synthetic((5,))]
