"""The paper's Fig. 2: KL between two 5-D laws with independent Student-t columns."""

from functools import partial

from bench.common import command_line
from bench.paper.common import save_figure
from bench.paper.sweeps import ROWS, SIZES, Panel, Problem, run
from scipy import stats

METHODS = ["corrected", "nns", "nng", "nn", "ratio", "gaussian"]
DIM, SHIFT = 5, 1.0


def students(rows: int, df: float) -> Problem:
    """Every column of y is moved by `SHIFT`. NNS is told the degrees of freedom."""
    p, q = stats.t(df), stats.t(df, loc=SHIFT)
    return Problem(
        DIM * p.expect(lambda x: p.logpdf(x) - q.logpdf(x)),
        lambda rng: tuple(law.rvs(size=(rows, DIM), random_state=rng) for law in (p, q)),
        {"nns": {"df": df}},
    )


PANELS = [
    Panel("20 degrees of freedom", ROWS, SIZES, partial(students, df=20)),
    Panel("1,000 rows each", "degrees of freedom", (2, 3, 5, 10, 20), partial(students, 1000)),
]

if __name__ == "__main__":
    args = command_line(__doc__).parse_args()
    figure = run(PANELS, METHODS, draws=40, quick=args.quick, columns=2)
    figure.axes[1].set_ylim(0.8, 2.6)  # GP's spread at 2 degrees of freedom would hide the rest
    save_figure(figure, "fig2", args.out)
