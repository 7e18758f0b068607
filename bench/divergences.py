"""The error of the divergences that are read from the default's fitted ratio."""

import warnings
from collections.abc import Iterator

import numpy as np
from bench.cases import Law, families, generator_for
from bench.common import command_line, print_table

import nnklcpp as nk

MEASURES: dict[str, dict] = {
    "Hellinger": {"measure": "hellinger"},
    "total variation": {"measure": "tv"},
    "Renyi, order 0.5": {"measure": "renyi", "order": 0.5},
}


def truths(p: Law, q: Law, rows: int) -> list[float]:
    """By Monte Carlo under the even mixture of the two laws."""
    rng = np.random.default_rng(1)
    points = np.vstack([law.rvs(size=rows, random_state=rng) for law in (p, q)])
    half = np.clip(p.logpdf(points) - q.logpdf(points), -700, 700) / 2
    overlap = np.mean(1 / np.cosh(half))
    return [(1 - overlap) ** 0.5, np.abs(np.tanh(half)).mean(), -2 * np.log(overlap)]


def errors(dims: tuple[int, ...], rows: int, draws: int) -> Iterator[list[object]]:
    names, found = [], []
    for dim in dims:
        for name, (p, q) in families(dim).items():
            rng, truth = generator_for(name, dim), truths(p, q, 5000 * draws)
            pairs = [[law.rvs(size=rows, random_state=rng) for law in (p, q)] for _ in range(draws)]
            values = [nk.kl_divergence_batch(pairs, **each).values for each in MEASURES.values()]
            names.append(f"{name}, D = {dim}")
            found.append(np.sqrt(np.mean((np.array(values).T - truth) ** 2, axis=0)))
    is_equal = [name.startswith("same") for name in names]
    for measure, rmse in zip(MEASURES, np.array(found).T, strict=True):
        worst = f"{rmse.max():.2f} ({names[rmse.argmax()]})"
        yield [measure, rows, rmse.mean(), int((rmse > 0.04).sum()), worst, rmse[is_equal].mean()]


def main() -> None:
    args = command_line(__doc__).parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    dims, draws = ((2,), 1) if args.quick else ((2, 5, 10, 20), 10)
    header = ["measure", "rows", "mean RMSE", "cases above 0.04", "worst", "equal laws"]
    print_table("Synthetic families", header, errors(dims, 500, draws))


if __name__ == "__main__":
    main()
