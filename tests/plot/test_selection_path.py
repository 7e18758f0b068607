"""The picture of a selection."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import nnklcpp as nk

LABELS = np.arange(60) % 2
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", r"$\no$", "c"])


def test_draws_the_scores_and_names_as_text():
    result, ax = nk.select_features(FRAME, LABELS, 3), Figure().subplots()
    assert nk.plot.selection_path(result, ax=ax) is ax
    assert_array_equal(ax.lines[0].get_ydata(), result.scores)
    assert [t.get_text().replace(r"\$", "$") for t in ax.get_xticklabels()] == result.names
    ax.figure.draw_without_rendering()  # as mathematics, the second name would raise


def test_takes_a_fitted_selector_only():
    selector = nk.JSFeatureSelector(2)
    with pytest.raises(TypeError, match="fitted JSFeatureSelector"):
        nk.plot.selection_path(selector)
    ax = nk.plot.selection_path(selector.fit(FRAME, LABELS), ax=Figure().subplots())
    assert_array_equal(ax.lines[0].get_ydata(), selector.scores_)
