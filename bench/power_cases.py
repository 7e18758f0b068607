"""Pairs of samples that differ: the literature's tasks, and further ones of other kinds."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from sklearn import datasets

Generator = np.random.Generator
Pair = tuple[np.ndarray, np.ndarray]


def blob(rng: Generator, n: int) -> Pair:
    """Liu et al. 2020: a 3 x 3 grid of modes, each with a correlation of its own in y."""
    a, b = rng.integers(9, size=(2, n))
    u, v = rng.normal(size=(2, n, 2))
    r = np.array([-20, -22, -24, -26, 0, 20, 22, 24, 26])[b] / 30
    v[:, 1] = r * v[:, 0] + np.sqrt(1 - r**2) * v[:, 1]
    return np.c_[a // 3, a % 3] + 0.03**0.5 * u, np.c_[b // 3, b % 3] + 0.03**0.5 * v


def mixture(rng: Generator, n: int, sd: float) -> Pair:
    """Biggs et al. 2023: four far modes, of which one has another spread in y."""
    centres = 20.0 * np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)])
    a, b = rng.integers(4, size=(2, n))
    u, v = rng.normal(size=(2, n, 2))
    return centres[a] + u, centres[b] + v * np.where(b == 3, sd, 1)[:, None]


def perturbed_uniform(rng: Generator, n: int, dim: int, amplitude: float, bumps: int = 2) -> Pair:
    """Schrab et al. 2023: smooth bumps of random sign on a uniform density."""
    signs = rng.choice([-1, 1], (bumps,) * dim)
    proposals = rng.random((4 * n, dim))
    cell, within = np.divmod(proposals * bumps, 1)
    bump = np.exp(1 - 1 / np.maximum(1 - (4 * (within % 0.5) - 1) ** 2, 1e-12))
    wave = np.where(within < 0.5, bump, -bump).prod(axis=1)
    density = 1 + amplitude * signs[tuple(cell.astype(int).T)] * wave
    return proposals[2 * rng.random(4 * n) < density][:n], rng.random((n, dim))


def sparse_shift(rng: Generator, n: int, dim: int, columns: int, shift: float) -> Pair:
    x, y = rng.normal(size=(2, n, dim))
    y[:, :columns] += shift
    return x, y


@cache
def _bundled(name: str) -> Pair:
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def digits(rng: Generator, n: int, dropped: int | None = None, moved: float = 0.0) -> Pair:
    """After Rabanser et al. 2019: y lacks a class, or a share of its images move by one pixel."""
    images, labels = _bundled("digits")
    first, rest = np.split(rng.permutation(len(images)), [n])
    y = images[rest[labels[rest] != dropped][:n]]
    count = int(moved * n)
    y[:count] = np.roll(y[:count].reshape(-1, 8, 8), 1, axis=2).reshape(count, 64)
    return images[first], y


def tumours(rng: Generator, n: int, malignant: float) -> Pair:
    """The Wisconsin breast cancer table: 20% of x is malignant, and another share of y."""
    rows, is_benign = _bundled("breast_cancer")
    bad, good = (rng.permutation(rows[is_benign == label]) for label in (0, 1))
    in_x, in_y = rng.binomial(n, [0.2, malignant])
    return np.vstack([bad[:in_x], good[: n - in_x]]), np.vstack([bad[-in_y:], good[in_y - n :]])


def two_modes(rng: Generator, n: int, dim: int) -> Pair:
    """Liu et al. 2020 (HDGM): two columns are correlated in y, with opposite signs in two modes."""
    a, b = rng.integers(2, size=(2, n, 1))
    x, y = rng.normal(size=(2, n, dim))
    y[:, 1] = (b[:, 0] - 0.5) * 1.6 * y[:, 0] + 0.6 * y[:, 1]
    return x + 0.5 * a, y + 0.5 * b


def rings(rng: Generator, n: int, blur: float) -> Pair:
    """Three concentric rings, which are wider in y."""
    angles = rng.uniform(0, 2 * np.pi, (2, n))
    radii = rng.integers(1, 4, (2, n)) + rng.normal(size=(2, n)) * [[0.05], [blur]]
    x, y = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=2)
    return x, y


def laplace(rng: Generator, n: int, dim: int) -> Pair:
    """Gretton et al. 2012: a normal and a Laplace distribution of equal mean and variance."""
    return rng.normal(size=(n, dim)), rng.laplace(0, 0.5**0.5, (n, dim))


def moved_mode(rng: Generator, n: int, dim: int, shift: float) -> Pair:
    """Eight far modes at random places, of which one has moved in y."""
    centres = rng.normal(0, 8, (8, dim))
    a, b = rng.integers(8, size=(2, n))
    x, y = rng.normal(size=(2, n, dim))
    return centres[a] + x, centres[b] + y + shift * (b == 0)[:, None] / dim**0.5


LITERATURE: dict[str, Callable[[Generator], Pair]] = {
    "blob": partial(blob, n=360),
    "mixture, sd 0.7": partial(mixture, n=500, sd=0.7),
    "mixture, sd 1.6": partial(mixture, n=500, sd=1.6),
    "uniform 1-D, 0.3": partial(perturbed_uniform, n=500, dim=1, amplitude=0.3),
    "uniform 2-D, 0.8": partial(perturbed_uniform, n=500, dim=2, amplitude=0.8),
    "digits, no 0": partial(digits, n=200, dropped=0),
    "digits, 10% moved": partial(digits, n=100, moved=0.1),
    "3 of 100 columns": partial(sparse_shift, n=200, dim=100, columns=3, shift=0.3),
}
FURTHER: dict[str, Callable[[Generator], Pair]] = {
    "two modes, 10 columns": partial(two_modes, n=250, dim=10),
    "rings": partial(rings, n=200, blur=0.13),
    "Laplace, 1 column": partial(laplace, n=250, dim=1),
    "one of 8 modes moved": partial(moved_mode, n=200, dim=5, shift=1.8),
    "uniform 1-D, 5 bumps": partial(perturbed_uniform, n=200, dim=1, amplitude=0.6, bumps=5),
    "uniform 3-D, 1 bump": partial(perturbed_uniform, n=300, dim=3, amplitude=1.0, bumps=1),
    "digits, no 8": partial(digits, n=250, dropped=8),
    "tumours, 20% and 35% malignant": partial(tumours, n=120, malignant=0.35),
}
