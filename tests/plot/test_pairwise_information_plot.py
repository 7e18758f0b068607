import matplotlib.pyplot as plt
import numpy as np
import pytest

import nnklcpp as nk

MATRIX = np.array([[5, 0, 0.9, 0], [0, 5, -0.01, 0.4], [0.9, -0.01, 5, 0], [0, 0.4, 0, 5]])
NAMES = ["a", "b", "$a^$", "d"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_related_columns_lie_together_under_their_names():
    ax = nk.plot.pairwise_information(MATRIX, NAMES)
    ax.figure.canvas.draw()  # fails if a name is read as mathematics
    order = [NAMES.index(label.get_text().replace("\\", "")) for label in ax.get_yticklabels()]
    assert abs(order.index(0) - order.index(2)) == abs(order.index(1) - order.index(3)) == 1
    expected = MATRIX[np.ix_(order, order)].clip(min=0) * (1 - np.eye(4))
    assert (ax.images[0].get_array().filled(0) == expected).all()


def test_the_order_can_be_kept():
    ax = nk.plot.pairwise_information(MATRIX, cluster=False)
    assert [label.get_text() for label in ax.get_xticklabels()] == list("0123")


def test_refusals():
    with pytest.raises(ValueError, match="square"):
        nk.plot.pairwise_information(MATRIX[:2])
    with pytest.raises(ValueError, match="names has 2 entries for 4"):
        nk.plot.pairwise_information(MATRIX, NAMES[:2])
