"""What the selection benchmarks share: labelled tables, and a fair way to judge a selection."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from bench.paper.common import line_style
from scipy.io import loadmat
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import nnklcpp as nk

Labelled = tuple[np.ndarray, np.ndarray]
# From training rows, their labels and a count, to that many columns in the order chosen.
Chooser = Callable[[np.ndarray, np.ndarray, int], np.ndarray]

MICROARRAYS = (
    "allaml",
    "breast_gravier",
    "colon_alon",
    "colon_discrete",
    "lymphoma_shipp",
    "prostate_ge",
)
CLASSIFIERS = {"7-NN": KNeighborsClassifier(7), "logistic": LogisticRegression()}


def load(path: Path) -> Labelled:
    """An .npz file with X and y, or a MATLAB file with X and Y as scikit-feature has them."""
    if path.suffix == ".mat":
        content = loadmat(path)
        x, labels = content["X"], content["Y"].ravel()
    else:
        with np.load(path) as content:
            x, labels = content["X"], content["y"]
    return x.astype(float), np.unique(labels, return_inverse=True)[1]


def microarrays(data: Path) -> dict[str, Labelled]:
    return {name: load(data / "featsel" / f"{name}.npz") for name in MICROARRAYS}


def generated_microarray(n_columns: int) -> dict[str, Labelled]:
    """A stand-in for runs without data: skewed columns, of which ten are shifted."""
    x, labels = np.random.default_rng(0).normal(size=(60, n_columns)), np.arange(60) % 2
    x[:, :10] += labels[:, None]
    return {"generated": (np.exp(x), labels)}


def chooser(
    method: str, shortlist: Callable[..., np.ndarray] | None = None, **options: Any
) -> Chooser:
    """`select_features`, among all columns or those that `shortlist(x, labels)` names."""

    def choose(x: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
        columns = np.arange(x.shape[1]) if shortlist is None else shortlist(x, labels)
        with warnings.catch_warnings(action="ignore", category=nk.NNKLWarning):
            result = nk.select_features(x[:, columns], labels, count, method=method, **options)
        return columns[result.indices]

    return choose


def figure_choosers(shortlist: Callable[..., np.ndarray]) -> dict[str, Chooser]:
    """The methods of Fig. 4 and 5.

    "corrected" is too slow for thousands of candidates. It gets a shortlist, and so does a second
    "nng" to compare it with.
    """
    whole = {method: chooser(method) for method in ("nng", "nn", "mimr", "tscore", "hybrid")}
    return whole | {f"{m}, shortlist": chooser(m, shortlist) for m in ("nng", "corrected")}


def figure_style(name: str) -> dict[str, Any]:
    """Keywords for the line of one of `figure_choosers`."""
    method, comma, note = name.partition(",")
    style = line_style(method)
    return style | {"label": style["label"] + comma + note, "linestyle": "--" if note else "-"}


def cross_validated_auc(
    table: Labelled, choose: Chooser, counts: Sequence[int], folds: int, repeats: int
) -> np.ndarray:
    """AUC by (fold, classifier, count), with columns chosen inside each training fold."""
    x, labels = table
    splits = RepeatedStratifiedKFold(n_splits=folds, n_repeats=repeats, random_state=0)
    aucs = np.empty((folds * repeats, len(CLASSIFIERS), len(counts)))
    for fold, (train, test) in enumerate(splits.split(x, labels)):
        kept = x[:, choose(x[train], labels[train], max(counts))]
        kept = StandardScaler().fit(kept[train]).transform(kept)
        for row, classifier in enumerate(CLASSIFIERS.values()):
            for column, count in enumerate(counts):
                classifier.fit(kept[train, :count], labels[train])
                scores = classifier.predict_proba(kept[test, :count])[:, 1]
                aucs[fold, row, column] = roc_auc_score(labels[test], scores)
    return aucs
