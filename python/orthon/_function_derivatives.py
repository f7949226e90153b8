"""Finds the derivatives of a function in _functions.py."""

from collections.abc import Sequence
from typing import Any

from ._composed_derivatives import ComposedDerivatives
from ._determinant_derivatives import DeterminantDerivatives
from ._functions import FUNCTIONS, LSTSQ, Options
from ._inverse_derivatives import InverseDerivatives
from ._operations import Results


def _is_integer(x: Any) -> bool:
    return "int" in str(x.dtype)


def _is_constant(operation: int, a: Any) -> bool:
    """Without columns, the residuals of least squares are still those of B."""
    return 0 in (a.shape[:-1] if operation == LSTSQ else a.shape)


class FunctionDerivatives(ComposedDerivatives, DeterminantDerivatives, InverseDerivatives):
    def _with_zeros(self, changes: Sequence[Any], like: Sequence[Any]) -> list[Any]:
        return [self.xp.zeros_like(x) if dx is None else dx for dx, x in zip(changes, like, strict=False)]

    def tangents(
        self,
        operation: int,
        options: Options,
        inputs: Sequence[Any],
        results: Results,
        changes: Sequence[Any],
    ) -> Results:
        """Of each result, with None for the integers. A change of None is zero."""
        if _is_constant(operation, inputs[0]):
            return tuple(None if _is_integer(x) else self.xp.zeros_like(x) for x in results)
        changes = self._with_zeros(changes, inputs)
        found = iter(
            getattr(self, FUNCTIONS[operation].name + "_tangents")(options, inputs, results, changes)
        )
        return tuple(None if _is_integer(x) else next(found) for x in results)

    def gradients(
        self, operation: int, options: Options, inputs: Sequence[Any], results: Results, gradients: Results
    ) -> Results:
        """Of each input, with None for the integers."""
        if _is_constant(operation, inputs[0]):
            return tuple(None if _is_integer(x) else self.xp.zeros_like(x) for x in inputs)
        gradients = (*self._with_zeros(gradients[:3], results), *gradients[3:])  # a fourth costs an SVD
        formula = getattr(self, FUNCTIONS[operation].name + "_gradients")
        return tuple(formula(options, inputs, results, gradients))
