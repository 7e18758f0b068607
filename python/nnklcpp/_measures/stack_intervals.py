"""What `interval` gives, for a whole stack of small pairs at once.

Pairs of one shape and one seed are all halved in the same way. So the wholes and each half take one
pass of the method's loop, and Python's work does not grow with the number of pairs.
"""

import numpy as np

from nnklcpp._measures import interval
from nnklcpp._measures.driver import Measure
from nnklcpp._preprocess.pair_stack import PairStack
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats


def stack_intervals(
    measure: Measure, stack: PairStack, coefficients: Floats, settings: Settings
) -> Floats | None:
    """Each pair's value and interval, as (pairs, 3), or NaN if it needs a single call."""
    sizes = np.array([len(rows) for rows in stack.pairs[0]])
    if measure.many is None or measure.many_terms is None or stack.is_weighted:
        return None
    if not isinstance(settings.rng, int) or sizes.min() < interval.rows_to_halve(settings):
        return None
    looped = measure.many_terms(stack, coefficients, settings)
    if looped is None:
        return None
    terms = [factor * term for factor, term in zip(coefficients, looped.terms, strict=False)]
    values = np.sum([term.mean(axis=1) for term in terms], axis=0)

    records = np.split(np.arange(sizes.sum()), sizes[:1])
    halves = interval.draw_halves(records, interval.SMOOTH_SPLITS, make_generator(settings.rng))
    done = np.flatnonzero(~np.isnan(values))
    is_continuous = np.broadcast_to(stack.is_continuous, len(values))[done]
    of_halves = np.full((len(halves), len(values)), np.nan)
    for at, (in_x, in_y) in enumerate(halves if len(done) else []):
        pairs = [(stack.pairs[pair][0][in_x], stack.pairs[pair][1][in_y]) for pair in done]
        of_half = measure.many(
            PairStack(pairs, is_continuous=is_continuous), coefficients, settings
        )
        assert of_half is not None  # a loop that gives terms gives values
        of_halves[at, done] = of_half

    of_terms = np.sum([term.var(axis=1) / term.shape[1] for term in terms], axis=0)
    of_terms = interval.with_unseen_noise(measure.influence**2 * of_terms, 1 / sizes, len(terms))
    of_splits = interval.variance_of_halves(of_halves)
    errors = np.sqrt(interval.smooth_variance(of_splits, of_terms, looped.corrections))
    freedom = min(interval.SPLITS, sizes.min() - 1)
    low, high = interval.ends(values, errors, freedom, values - of_halves.mean(axis=0), settings)
    return np.column_stack([np.where(np.isnan(low), np.nan, values), low, high])
