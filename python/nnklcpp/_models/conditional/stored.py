"""A fitted regression as plain records, in which variables are numbered and stand only once."""

from typing import NamedTuple

from nnklcpp._models.conditional.levels import LevelEffects
from nnklcpp._models.conditional.terms import Curve, Evaluator, Factor, Regressor, Scaling, Sum
from nnklcpp._runtime.archive import require, require_shape
from nnklcpp._runtime.types import Floats


class StoredFactor(NamedTuple):
    variable: int
    curve: Curve
    parameter: float


class StoredSum(NamedTuple):
    terms: list[list[StoredFactor]]
    coefficients: Floats

    def restored(self, regressors: list[Regressor]) -> Sum:
        terms = tuple(
            tuple(Factor(regressors[number], curve, parameter) for number, curve, parameter in term)
            for term in self.terms
        )
        return Sum(terms, self.coefficients)

    def check_variables(self, count: int) -> None:
        require_shape(self.coefficients, (len(self.terms),), "a regression's coefficients")
        numbers = [factor.variable for term in self.terms for factor in term]
        require(all(0 <= number < count for number in numbers), "a term has an unknown variable")


class StoredVariable(NamedTuple):
    """A column's number, or a sum of terms in earlier variables."""

    origin: StoredSum | int
    scaling: Scaling


class StoredRegression(NamedTuple):
    """A sum of terms in some `variables`, plus the effects of levels."""

    variables: list[StoredVariable]
    total: StoredSum
    levels: list[LevelEffects]

    @classmethod
    def of(cls, total: Sum, levels: list[LevelEffects]) -> "StoredRegression":
        variables: list[StoredVariable] = []
        numbers: dict[Regressor, int] = {}

        def number_of(regressor: Regressor) -> int:
            if regressor not in numbers:
                origin = regressor.origin
                stored_origin = stored(origin) if isinstance(origin, Sum) else int(origin)
                numbers[regressor] = len(variables)
                variables.append(StoredVariable(stored_origin, regressor.scaling))
            return numbers[regressor]

        def stored(part: Sum) -> StoredSum:
            terms = [
                [
                    StoredFactor(number_of(regressor), curve, float(at))
                    for regressor, curve, at in term
                ]
                for term in part.terms
            ]
            return StoredSum(terms, part.coefficients)

        return cls(variables, stored(total), levels)

    def at(self, inputs: Floats) -> Floats:
        regressors: list[Regressor] = []
        for origin, scaling in self.variables:
            restored = origin.restored(regressors) if isinstance(origin, StoredSum) else origin
            regressors.append(Regressor(restored, scaling))
        values = Evaluator(inputs).sum(self.total.restored(regressors))
        for level_effects in self.levels:
            values += level_effects.at(inputs)
        return values

    def check_columns(self, count: int) -> None:
        """Refuse a loaded regression unless it fits inputs of `count` columns."""
        columns = [level_effects.column for level_effects in self.levels]
        for number, (origin, _) in enumerate(self.variables):
            if isinstance(origin, StoredSum):
                origin.check_variables(number)
            else:
                columns.append(origin)
        self.total.check_variables(len(self.variables))
        require(all(0 <= column < count for column in columns), "a term has an unknown column")
