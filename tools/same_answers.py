"""Print a few answers as JSON or, given that output from another platform, compare with it."""

import json
import platform
import sys
import warnings
from pathlib import Path

import numpy as np

import nnklcpp as nk


def answers() -> dict[str, list[float]]:
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(600, 6)), rng.normal(0.3, 1.2, size=(700, 6))
    pooled, labels = np.vstack([x, y]), np.repeat([0, 1], [len(x), len(y)])
    found = {
        "default": nk.kl_divergence(x, y).value,
        "default, skewed": nk.kl_divergence(np.exp(x).round(2), np.exp(y).round(2)).value,
        "nn": nk.kl_divergence(x, y, method="nn").value,
        "nng": nk.kl_divergence(x, y, method="nng", n_jobs=2).value,
        "js": nk.js_divergence(x, y).value,
        "entropy": nk.entropy(x).value,
        "batch": nk.kl_divergence_batch([(x[:200], y[:200]), (y[:100], x[:300])]).values,
        "test": nk.two_sample_test(x[:100], y[:100], n_resamples=99).null_distribution,
        "changes": nk.detect_changes(pooled[400:800] + labels[400:800, None]).change_points,
        "selection": nk.select_features(pooled, labels, 3).indices,
    }
    return {name: np.ravel(values).tolist() for name, values in found.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore", nk.NNKLWarning)
    if len(sys.argv) == 1:
        print(json.dumps(answers()))
    else:
        theirs = json.loads(Path(sys.argv[1]).read_text())
        gaps = {name: np.abs(np.subtract(v, theirs[name])).max() for name, v in answers().items()}
        for name, gap in gaps.items():
            print(f"{platform.machine()}, {name}: differs by {gap:.1e}")
        sys.exit(not all(gap < 1e-6 for gap in gaps.values()))
