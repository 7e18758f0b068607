from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from nnklcpp._runtime.types import Floats, Indices, Mask, Singles

LABELLINGS_IN_GROUP: int
VOTE_TILE: int

has_openmp: bool

def max_threads() -> int: ...
def core_count() -> int: ...
def simd() -> str: ...
def supported_simd() -> list[str]: ...

class SampleScan:
    merged: Floats | None
    low: Floats
    high: Floats
    first_identical: Indices | None
    repeating: list[int]
    tied: list[int]
    extreme: list[int]
    is_regular: bool

def scan(samples: list[Floats], threads: int = 1) -> SampleScan: ...
def seed_from_order(rows: Floats, seed: int) -> int: ...
def hash_rows(rows: Floats) -> NDArray[np.uint64]: ...
def spread_ties(
    rows: Floats,
    columns: list[int],
    seed: int,
    every_tie: bool,
    lone_width: float = 1.0,
    threads: int = 1,
) -> tuple[Floats, dict[int, Floats], int]: ...

class Index:
    def __init__(
        self,
        rows: Floats,
        *,
        weights: Floats | None = None,
        euclidean: bool = True,
        threads: int = 1,
        strategy: Literal["scan", "tree"] | None = None,
        simd: str | None = None,
    ) -> None: ...
    @property
    def strategy(self) -> Literal["scan", "tree"]: ...
    def order(self) -> Indices: ...
    def nearest(
        self,
        points: Floats,
        k: int,
        *,
        leave_out: Indices | None = None,
        threads: int = 1,
        metrics: tuple[Floats, Floats] | None = None,
    ) -> tuple[Floats, Indices]: ...

class Model:
    @staticmethod
    def gaussian(log_weights: Floats, means: Floats, precisions: Floats) -> Model: ...
    @staticmethod
    def student(
        log_weights: Floats, means: Floats, squared_scales: Floats, dfs: Floats
    ) -> Model: ...

def dependence_lags(rows: Floats) -> Indices: ...
def shuffled(values: Floats, seeds: Indices, *, threads: int = 1) -> Singles: ...
def label_sums(
    labels: Singles,
    first: int,
    neighbours: Indices,
    features: Singles,
    band: int,
    *,
    threads: int = 1,
) -> Floats: ...
def neighbour_terms(
    own: Index,
    other: Index,
    rows: Indices,
    k: int,
    *,
    twins: Indices | None = None,
    models: tuple[Model, Model] | None = None,
    regularization: float = 0.0,
    threads: int = 1,
) -> Floats: ...
def fit_scalings(sorted_columns: Floats, clip_outliers: bool) -> Floats: ...
def fit_curves(maps: Floats, sorted_columns: list[Floats], threads: int = 1) -> Floats | None: ...
def map_rows(
    maps: Floats, matrix: Floats | None, rows: Floats, threads: int = 1
) -> tuple[Floats, Floats]: ...
def order_keys(maps: Floats, rows: Floats, threads: int = 1) -> Floats: ...
def fit_whitening(rows: Floats, sizes: list[int], weights: Floats) -> tuple[Floats, float]: ...
def looks_normal(maps: Floats, rows: Floats, sizes: list[int], weights: Floats) -> bool: ...
def normal_scores(quantiles: Floats, grid: Floats, rows: Floats, threads: int = 1) -> Singles: ...

_Mixtures = tuple[Floats, Floats, Floats]
_Basis = tuple[Singles, Indices, Floats | None]

def choose_mixtures(
    maps: Floats,
    rows: Floats,
    sizes: list[int],
    weights: Floats,
    folds: Indices,
    most: int,
    price: float,
    threads: int = 1,
) -> tuple[float, Floats, float, Floats, list[_Mixtures]]: ...
def fit_mixtures(
    regions: Floats,
    points: Floats,
    sizes: list[int],
    weights: Floats,
    folds: Indices,
    threads: int = 1,
) -> list[_Mixtures]: ...
def log_densities(
    mixtures: Sequence[_Mixtures], points: Floats, folds: Indices | None, threads: int = 1
) -> Floats: ...
def fit_logistic(
    basis: _Basis,
    families: Sequence[tuple[int, float, float]],
    scores: Singles,
    model: Floats,
    signed_weights: Floats,
    order: Indices,
    threads: int = 1,
) -> tuple[Floats, Floats, Floats]: ...
def predict_logits(
    basis: _Basis, coefficients: Floats, scores: Singles, model: Floats, threads: int = 1
) -> Floats: ...
def score_products(scores: Singles, weights: Floats, threads: int = 1) -> Floats: ...
def log_ball_mass(
    log_weights: Floats,
    means: Floats,
    variances: Floats,
    axes: Floats,
    centres: Floats,
    mixture: Indices,
    squared_radii: Floats,
    threads: int = 1,
) -> Floats: ...
def survey(
    samples: list[Floats], *, euclidean: bool, threads: int = 1
) -> tuple[list[Index], Floats, Floats, Floats, Floats, Mask, Indices]: ...
def pair_means(
    indices: list[Index],
    pairs: Indices,
    k: int,
    *,
    models: Model | None = None,
    regularization: float = 0.0,
    threads: int = 1,
) -> Floats: ...
def count_votes(
    chosen: Floats,
    candidates: Singles,
    classes: Indices,
    rows: Indices,
    k: int,
    *,
    simd: str | None = None,
    threads: int = 1,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
def candidate_information(
    chosen: Floats,
    candidates: Floats,
    class_sizes: Indices,
    k: int,
    *,
    gaussians: tuple[Floats, Floats, Floats] | None = None,
    regularization: float = 0.0,
    threads: int = 1,
) -> Floats: ...
def local_metrics(
    points: Floats,
    models: tuple[Model, Model],
    count_ratios: Floats,
    *,
    regularization: float = 0.0,
    threads: int = 1,
) -> Floats: ...
def window_scores(
    windows: Floats,
    k: int,
    *,
    symmetric: bool,
    gaussians: tuple[Floats, Floats, Floats] | None = None,
    regularization: float = 0.0,
    threads: int = 1,
) -> Floats: ...
