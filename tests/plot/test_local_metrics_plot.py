import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import nnklcpp as nk


@pytest.fixture
def ax():
    return plt.Figure().subplots()


@pytest.fixture
def samples():
    x, y = np.random.default_rng(0).normal(size=(2, 100, 2))
    return x, y * [2, 0.5] + 1


def test_each_ellipse_is_a_level_set_of_its_rows_metric(ax, samples):
    x, y = samples
    metrics = nk.local_metrics(x, y, method="nns")
    assert nk.plot.local_metrics(x, y, method="nns", n_ellipses=12, ax=ax) is ax
    assert len(ax.patches) == 12
    angles = np.linspace(0, 3, 7)
    for ellipse in ax.patches:
        [row] = np.flatnonzero((x == ellipse.center).all(axis=1))
        rim = ellipse.get_patch_transform().transform(np.c_[np.cos(angles), np.sin(angles)])
        squared = np.einsum("ij,jk,ik->i", rim - x[row], metrics[row], rim - x[row])
        np.testing.assert_allclose(squared, squared[0], rtol=1e-6)


def test_column_names_stay_text_and_omitted_rows_are_skipped(ax, samples):
    x, y = (pd.DataFrame(rows, columns=[r"$\oops$", "b"]) for rows in samples)
    x.iloc[0, 0] = np.nan
    nk.plot.local_metrics(x, y, nan_policy="omit", n_ellipses=500, ax=ax)
    ax.figure.draw_without_rendering()
    assert len(ax.patches) == 99


def test_other_widths_are_refused():
    with pytest.raises(ValueError, match="need 2 columns, but x has 3"):
        nk.plot.local_metrics(np.eye(3), np.eye(3))


def test_matplotlib_is_needed_only_to_draw():
    code = "import sys; sys.modules['matplotlib'] = None; import nnklcpp as nk; "
    code += "nk.plot.local_metrics([[0, 1]], [[1, 0]])"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "nnklcpp[plot]" in run.stderr.splitlines()[-1]
