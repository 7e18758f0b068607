"""Errors of entropy and kl_to_density, beside those of the Kozachenko-Leonenko estimator.

x is drawn from each family's p, and kl_to_density is given its q.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from bench.accuracy_curved import shape_pairs, turned
from bench.cases import Law, expectation, families, generator_for, true_kl
from bench.common import command_line, print_table

import nnklcpp as nk

METHODS = ("auto", "nn")
HEADER = ["entropy", 'entropy, "nn"', "kl_to_density", 'kl_to_density, "nn"']


def family_errors(p: Law, q: Law, n: int, draws: int, rng: np.random.Generator) -> np.ndarray:
    """The RMSE for each column of HEADER."""
    truth = [[-expectation(p, p.logpdf)], [true_kl(p, q)]]
    values = []
    for _ in range(draws):
        x = p.rvs(size=n, random_state=rng)
        results = [nk.kl_to_density(x, q.logpdf, method=method) for method in METHODS]
        values.append([[r.diagnostics["entropy"] for r in results], [r.value for r in results]])
    return np.sqrt(np.mean((np.array(values) - truth) ** 2, axis=0)).ravel()


def errors(dim: int, n: int, draws: int, seed: int) -> dict[str, np.ndarray]:
    return {
        name: family_errors(p, q, n, draws, generator_for(f"{name} {dim} {n}", seed))
        for name, (p, q) in families(dim).items()
    }


def curved_rows(n: int, draws: int, seed: int) -> Iterator[list[str]]:
    """The mean error of the entropy, less that of the true density at the same rows."""
    for name, (law, _) in shape_pairs().items():
        cells = []
        for is_rotated in (False, True):
            p = turned(law, is_rotated=is_rotated)
            rng = generator_for(name, seed)
            samples = [p.rvs(size=n, random_state=rng) for _ in range(draws)]
            cells.append(np.mean([nk.entropy(x).value + p.logpdf(x).mean() for x in samples]))
        yield [name, *map("{:+.2f}".format, cells)]


def rows(table: dict[str, np.ndarray]) -> Iterator[list[str]]:
    for name, values in table.items():
        yield [name, *map("{:.3f}".format, values)]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    sizes = [(10, 1000), (2, 1000), (5, 1000), (20, 1000), (10, 100), (10, 5000)]
    sizes, draws = ([(2, 200)], 1) if args.quick else (sizes, args.draws)
    means = {}
    for dim, n in sizes:
        table = errors(dim, n, draws, args.seed)
        size = f"{dim}, {n:,}"
        means[size] = np.mean([*table.values()], axis=0)
        if (dim, n) == sizes[0]:
            print_table(f"RMSE at D = {dim}, {n:,} rows", ["family", *HEADER], rows(table))
            del table["units"]  # where "nn" fails worst, and standardising would help it
            means[f'{size}, without "units"'] = np.mean([*table.values()], axis=0)
    print_table(f"Mean RMSE of the families, {draws} draws each", ["D, rows", *HEADER], rows(means))
    curved = curved_rows(100 if args.quick else 1000, draws, args.seed)
    print_table("Error of the entropy on curved shapes", ["", "as drawn", "rotated"], curved)


if __name__ == "__main__":
    main()
