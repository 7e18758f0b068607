"""The paper's Fig. 4: selection among 1,000 Gaussian columns, of which 30 differ by class."""

import numpy as np
from bench.common import command_line, print_table
from bench.paper.common import new_figure, save_figure
from bench.selection_tools import Labelled, figure_choosers, figure_style
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

SHORTLIST = 30
DISTANCES = (0, 2, 4, 8)
INFORMATIVE, TEST_ROWS = 30, 1000


def gaussians(seed: int, dim: int, rows: int, distance: float) -> tuple[Labelled, Labelled]:
    """Training and test rows. A seed has the same covariances and noise at every distance.

    Both classes share a Wishart covariance with mean I. The second gets another such covariance,
    and a mean of length `distance`, added to its first columns.
    """
    rng = np.random.default_rng(seed)
    labels = np.arange(2 * (rows + TEST_ROWS)) % 2

    def draw(count: int, size: int) -> np.ndarray:
        return rng.normal(size=(count, size)) @ rng.normal(size=(size, size)) / np.sqrt(size)

    x, direction = draw(len(labels), dim), rng.normal(size=INFORMATIVE)
    x[labels == 1, :INFORMATIVE] += draw(len(labels) // 2, INFORMATIVE)
    x[labels == 1, :INFORMATIVE] += distance * direction / np.linalg.norm(direction)
    return (x[: 2 * rows], labels[: 2 * rows]), (x[2 * rows :], labels[2 * rows :])


def rank_singly(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Columns by their own Gaussian likelihood ratio, which sees means and variances."""
    return np.argsort(x[labels == 0].var(axis=0) * x[labels == 1].var(axis=0) / x.var(axis=0) ** 2)


def judge(columns: np.ndarray, train: Labelled, test: Labelled) -> tuple[float, int]:
    """The test accuracy on the chosen columns, and how many of them are informative."""
    classifier = QuadraticDiscriminantAnalysis().fit(train[0][:, columns], train[1])
    return classifier.score(test[0][:, columns], test[1]), np.sum(columns < INFORMATIVE)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--rows", type=int, default=100, help="training rows in each class")
    parser.add_argument("--draws", type=int, default=5, help="realisations to average")
    parser.add_argument("--distances", type=float, nargs="+", default=DISTANCES, help="of means")
    args = parser.parse_args()
    dim, rows, count, draws = (50, 40, 3, 1) if args.quick else (1000, args.rows, 10, args.draws)
    distances = DISTANCES[::3] if args.quick else args.distances

    shortlist = 4 if args.quick else SHORTLIST
    choosers = figure_choosers(lambda x, labels: rank_singly(x, labels)[:shortlist])
    results = np.empty((2, len(choosers), len(distances), draws))
    for at, draw in np.ndindex(len(distances), draws):
        train, test = gaussians(draw, dim, rows, distances[at])
        for method, choose in enumerate(choosers.values()):
            results[:, method, at, draw] = judge(choose(*train, count), train, test)

    figure = new_figure(1, 2, panel=(4.0, 3.0))
    titles = ("test accuracy", f"informative columns among {count}")
    for axes, title, means in zip(figure.axes, titles, results.mean(axis=3), strict=True):
        print_table(
            title,
            ["mean distance", *choosers],
            ([distance, *row] for distance, row in zip(distances, means.T, strict=True)),
        )
        for method, line in zip(choosers, means, strict=True):
            axes.plot(distances, line, marker="o", markersize=3, **figure_style(method))
        axes.set(xlabel="distance between the means", ylabel=title)
    figure.legend(handles=figure.axes[0].lines, loc="outside upper center", ncols=4, frameon=False)
    save_figure(figure, "fig4", args.out)


if __name__ == "__main__":
    main()
