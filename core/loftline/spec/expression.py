"""Arithmetic on a log's channels. It is parsed with `ast` into postfix steps, and never run as code."""

import ast
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from loftline.errors import SpecError
from loftline.spec import limits
from loftline.spec.formula import parse_text


class _Operation(NamedTuple):
    function: Callable[..., Any]
    operands: int


_OPERATORS: dict[type[ast.AST], _Operation] = {
    ast.Add: _Operation(np.add, 2),
    ast.Sub: _Operation(np.subtract, 2),
    ast.Mult: _Operation(np.multiply, 2),
    ast.Div: _Operation(np.divide, 2),
    ast.Pow: _Operation(np.power, 2),
    ast.USub: _Operation(np.negative, 1),
    ast.UAdd: _Operation(np.positive, 1),
}
_UFUNCS = "sqrt abs sign exp log sin cos tan asin acos atan atan2 hypot radians degrees"
_FUNCTIONS = {name: _Operation(getattr(np, name), getattr(np, name).nin) for name in _UFUNCS.split()} | {
    "min": _Operation(np.minimum, 2),
    "max": _Operation(np.maximum, 2),
    "clip": _Operation(np.clip, 3),
}
_QUOTED = "|".join(f"{quote}[^{quote}]*{quote}" for quote in "'\"")
_GRAMMAR = (
    f"use channels, numbers, pi, + - * / **, brackets and {', '.join(_FUNCTIONS)}. "
    "Put a channel's name in quotes if it holds spaces, slashes or dashes"
)

Step = str | float | _Operation  # a channel, a number, or what to do with the values before it


@dataclass(frozen=True)
class Expression:
    steps: tuple[Step, ...]

    @property
    def names(self) -> list[str]:
        """The channels that it reads."""
        return list(dict.fromkeys(step for step in self.steps if isinstance(step, str)))

    @property
    def alias(self) -> str | None:
        """The channel, if the whole expression is just one."""
        return self.names[0] if self.names and len(self.steps) == 1 else None

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """Its value for arrays or scalars. Where it is undefined, that is NaN or infinite."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, _Operation):
                    stack[-step.operands :] = [step.function(*stack[-step.operands :])]
                else:
                    stack.append(np.asarray(values[step], np.float64) if isinstance(step, str) else step)
        return stack[0]


@lru_cache(maxsize=4 * limits.MAX_CHANNELS)
def parse_expression(text: str) -> Expression:
    if len(text) > limits.MAX_EXPRESSION_LENGTH:
        raise SpecError(f"it has {len(text):,} characters; the limit is {limits.MAX_EXPRESSION_LENGTH:,}")
    if "#" in re.sub(_QUOTED, "", text):
        raise SpecError(f"it cannot hold a comment (#); {_GRAMMAR}")
    # MATLAB's power sign binds more loosely than a sum in Python, so it is replaced before parsing.
    tree, _ = parse_text(re.sub(rf"({_QUOTED})|\^", lambda found: found[1] or "**", text), _GRAMMAR)
    return Expression(tuple(_steps(tree)))


def _steps(node: ast.expr) -> Iterator[Step]:
    operands: list[ast.expr] = []
    step: Step
    match node:
        case ast.Name(id="pi"):
            step = math.pi
        case ast.Constant(value=str(name)) if name:
            step = name
        case ast.Constant(value=int(number) | float(number)) if type(number) is not bool:
            if not abs(number) <= limits.MAX_BOUND:
                raise SpecError(f"its numbers must be within ±{limits.MAX_BOUND:g}")
            step = float(number)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            step, operands = _OPERATORS[type(operator)], [left, right]
        case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
            step, operands = _OPERATORS[type(operator)], [operand]
        case ast.Call(ast.Name(id=name), operands, []) if name in _FUNCTIONS:
            step = _FUNCTIONS[name]
            if len(operands) != step.operands:
                raise SpecError(f"{name} takes {step.operands} values, not {len(operands)}")
        case _ if _is_channel(node):
            step = ast.unparse(node)
        case _:
            raise SpecError(f"cannot use {ast.unparse(node)[:200]}; {_GRAMMAR}")
    for operand in operands:
        yield from _steps(operand)
    yield step


def _is_channel(node: ast.expr) -> bool:
    """Whether it is spelt as logs name their channels, like `IMU[0].GyrX`."""
    match node:
        case ast.Attribute(value) | ast.Subscript(value, ast.Name() | ast.Constant(value=int())):
            return _is_channel(value)
    return isinstance(node, ast.Name)
