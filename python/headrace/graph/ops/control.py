# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from collections.abc import Iterable

from ..._arguments import ShapeLike, items
from .. import convert
from ..builder import Builder
from ..convert import Integers, given
from ..value import Operand, Value


class Control(Builder):
    __slots__ = ()

    def begin_loop(
        self,
        count: Integers,
        states: Iterable[Operand],
        *,
        condition: Operand | None = None,
        varying: Iterable[ShapeLike] | None = None,
        name: str | None = None,
    ) -> list[Value]:
        """Begins a loop of at most `count` steps. It gives the int64 number of the step, and
        then the value that each of `states` has in it. Gives the list `values`.

        What is computed from these up to `end_loop` is the loop's body. See
        docs/guides/control-flow.md.

        Args:
            states: Their values before the first step.
            condition: One bool. If it is false, the loop takes no step.
            varying: (state, axis) for each extent that the steps change.
        """
        return self._apply_many(
            None,
            "begin_loop",
            [convert.integers(count), condition, *items(states, "states")],
            name,
            **given(varying=None if varying is None else convert.pairs(varying)),
        )

    def cond(
        self,
        condition: Operand,
        if_true: Operand | None = None,
        if_false: Operand | None = None,
        *,
        shares_branches: bool = False,
        name: str | None = None,
    ) -> Value:
        """`if_true` if the one bool in `condition` holds, and otherwise `if_false`.

        Unlike `where`, it computes only the one that it takes, so the other may be invalid in that
        call. Their extents may differ. Taking one that is left out is an error. See
        docs/guides/control-flow.md.

        Args:
            shares_branches: It and the `cond` just before it, of the same condition, are two
                results of one pair of branches. Both are then decided whenever either is needed.
        """
        if_true, if_false = self._alike("cond", if_true, if_false)
        return self._apply(
            "cond", [condition, if_true, if_false], name, shares_branches=shares_branches
        )

    def end_loop(
        self,
        step: Operand,
        values: Iterable[Operand],
        *,
        condition: Operand | None = None,
        stacked: int = 0,
        varying: Iterable[ShapeLike] | None = None,
        name: str | None = None,
    ) -> list[Value]:
        """Ends the loop that gave `step`, and gives a result for each of `values`. Gives the
        list `results`.

        The first are the states' next values, and give their last ones. The others, of which there
        are `stacked`, give the values of all steps along a new first axis.

        Args:
            condition: One bool. If it is false, this step is the last.
            varying: That of `begin_loop`. It is needed if the loop may take no step, and a next
                value has a fixed or named extent on such an axis.
        """
        return self._apply_many(
            None,
            "end_loop",
            [step, condition, *items(values, "values")],
            name,
            stacked=stacked,
            **given(varying=None if varying is None else convert.pairs(varying)),
        )

    def if_training(
        self, training: Operand, evaluation: Operand, *, name: str | None = None
    ) -> Value:
        """`training` wherever dropout acts, and `evaluation` in all other calls.

        They have one shape, and any one dtype. A call computes only the one that it takes.
        """
        return self._apply("if_training", [training, evaluation], name)
