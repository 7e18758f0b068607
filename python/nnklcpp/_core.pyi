from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from nnklcpp._runtime.types import Floats, Indices, Singles

LABELLINGS_IN_GROUP: int
MAX_CLASSES: int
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
def find_associations(
    factors: list[Indices] | Indices, numbers: Floats, with_pairs: bool
) -> tuple[Floats, Indices]: ...
def rank_masses(values: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]: ...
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
        reach: int = 0,
    ) -> tuple[Floats, Indices]: ...

class Model:
    @staticmethod
    def gaussian(log_weights: Floats, means: Floats, precisions: Floats) -> Model: ...
    @staticmethod
    def student(
        log_weights: Floats, means: Floats, squared_scales: Floats, dfs: Floats
    ) -> Model: ...

def may_depend(rows: Floats) -> bool: ...
def dependence_lags(rows: Floats, threads: int = 1) -> Indices: ...
def shuffled(values: Floats, seeds: Indices, *, threads: int = 1) -> Singles: ...
def edge_sums(
    labels: Singles, first: int, neighbours: Indices, sizes: list[int], *, threads: int = 1
) -> Floats: ...
def feature_sums(
    labels: Singles, first: int, features: Singles, band: int, *, threads: int = 1
) -> Floats: ...
def pearson_sums(
    x_codes: Indices,
    x_shares: Floats,
    z_codes: Indices,
    z_shares: Floats,
    partners: Indices,
    weights: Singles,
    *,
    threads: int = 1,
) -> Floats: ...
def neighbour_terms(
    own: Index,
    other: Index,
    rows: Indices,
    k: int,
    *,
    duplicates: Indices | None = None,
    models: tuple[Model, Model] | None = None,
    regularization: float = 0.0,
    threads: int = 1,
) -> Floats: ...

_Mixtures = tuple[Floats, Floats, Floats]
_Stacked = tuple[Floats, list[int], Floats, Indices]
_Features = tuple[Floats, int, Indices]

def fit_densities(
    samples: Sequence[Floats],
    weights: Sequence[Floats | None],
    ids: Indices | None,
    options: tuple[int, int, float, bool, bool],
    threads: int = 1,
) -> tuple[tuple[Floats, Floats, float], Floats, _Stacked, Indices, list[_Mixtures], bool]: ...
def fit_scalings(sorted_columns: Floats) -> Floats: ...
def map_rows(
    maps: Floats, matrix: Floats | None, rows: Floats, threads: int = 1
) -> tuple[Floats, Floats]: ...
def fit_whitening(rows: Floats, sizes: list[int], weights: Floats) -> tuple[Floats, float]: ...
def subsample(
    order: Indices, limit: int, weights: Floats | None = None
) -> tuple[Indices, Floats]: ...
def log_densities(
    mixtures: Sequence[_Mixtures], points: Floats, folds: Indices | None, threads: int = 1
) -> Floats: ...
def fit_ratio(
    x: Floats,
    y: Floats,
    quantiles: Floats,
    stacked: _Stacked,
    order: Indices,
    mixtures: Sequence[_Mixtures],
    options: tuple[int, int, int, float],
    threads: int = 1,
    inflation: Sequence[float] = ...,
) -> tuple[Any, ...]: ...
def predict_logits(
    features: _Features, coefficients: Floats, scores: Singles, model: Floats, threads: int = 1
) -> Floats: ...
def normal_scores(quantiles: Floats, rows: Floats, threads: int = 1) -> Singles: ...

class LabelledRows:
    def __init__(
        self,
        scores: Singles,
        labels: Floats,
        weights: Floats,
        offsets: Floats,
        folds: Indices,
        fold_count: int,
    ) -> None: ...

class Boosting:
    def __init__(
        self, rows: LabelledRows, leaves: int, bins: int, rate: float, split_cost: float
    ) -> None: ...
    def advance(self, steps: int, threads: int = 1) -> Floats: ...
    def models(self) -> list[Singles]: ...

class Networks:
    def __init__(
        self, rows: LabelledRows, rate: float, decay: float, input_decay: float
    ) -> None: ...
    def advance(self, steps: int, threads: int = 1) -> Floats: ...
    def models(self) -> list[Singles]: ...

def log_loss(logits: Floats, labels: Floats, weights: Floats) -> float: ...
def fit_binary_stack(
    experts: Floats, labels: Floats, weights: Floats
) -> tuple[list[float], float, float]: ...
def tree_logits(model: Singles, scores: Singles, threads: int = 1) -> Floats: ...
def network_logits(model: Singles, scores: Singles, threads: int = 1) -> Floats: ...
def residual_agreement(
    neighbours: Indices, labels: Floats, weights: Floats, logits: Floats
) -> float: ...
def check_residuals(
    scores: Singles, labels: Floats, weights: Floats, logits: Floats, threads: int = 1
) -> tuple[float, float, float, bool, list[int], Indices]: ...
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
def sample_moments(rows: Floats, bounds: Indices, threads: int = 1) -> tuple[Floats, Floats]: ...
def fit_pairs(
    pairs: list[tuple[Floats, Floats]],
    x_weights: Floats | None,
    y_weights: Floats | None,
    densities: tuple,
    ratio: tuple,
    kept_components: Indices,
    threads: int = 1,
) -> tuple: ...
def prepare_pairs(
    pairs: list[tuple[Floats, Floats]], seed: int, threads: int = 1
) -> list[tuple[Floats, Floats] | None]: ...
def pair_means(
    rows: Floats,
    bounds: Indices,
    pairs: Indices,
    k: int,
    *,
    gaussians: Model | None = None,
    regularization: float = 0.0,
    threads: int = 1,
) -> Floats: ...
def box_terms(
    x: Indices,
    z: Indices,
    x_is_category: bool,
    z_is_category: bool,
    counts: Floats,
    masses: Floats | None,
    orders: list[int],
) -> Floats: ...
def count_votes(
    chosen: Floats,
    candidates: Singles,
    classes: Indices,
    rows: Indices,
    k: int,
    *,
    units: Indices | None = None,
    simd: str | None = None,
    threads: int = 1,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
def local_metrics(
    points: Floats,
    models: tuple[Model, Model],
    count_ratios: Floats,
    *,
    regularization: float = 0.0,
    threads: int = 1,
) -> Floats: ...
def breaks(
    series: Floats, times: Floats, *, line: bool, max_memory: float = 1.0
) -> tuple[Floats, Floats, Floats]: ...
def find_bins(values: Floats, edges: Floats) -> NDArray[np.uint8]: ...
def interpolate(values: Floats, knots: Floats, heights: Floats) -> Floats: ...
def cross_table(first: NDArray[np.uint8], second: NDArray[np.uint8], side: int) -> Indices: ...
def count_rules(codes: NDArray[np.uint8], sizes: Indices, rules: Indices) -> Indices: ...
def search_rules(
    codes: NDArray[np.uint8],
    sizes: Indices,
    is_ordered: NDArray[np.bool_],
    columns: Indices,
    classes: NDArray[np.int8],
    class_count: int,
    weights: Floats,
    x_count: int,
    *,
    depth: int,
    width: int,
    results: int,
    discounts: tuple[float, float],
    threads: int = 1,
) -> list[tuple[dict[int, list[int]], float, float, float]]: ...
