"""Formulas, parsed with `ast` and never evaluated."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, NamedTuple

import msgspec

from loftline.errors import SpecError
from loftline.spec import limits
from loftline.spec.grid import check_knots, even_knots, resolve_continuity
from loftline.spec.schema import Axis, Input, Term

_OPTIONS = ("cells", "degree", "continuity", "knots")
_GRAMMAR = "a formula is a sum (+) of terms, and a term a product (*) of input names and at most one s(...)"


class Formula(NamedTuple):
    text: str  # with its spacing made regular
    terms: tuple[Term, ...]
    named: tuple[int, ...]


def parse_formula(text: str, inputs: Sequence[Input]) -> Formula:
    if len(text) > limits.MAX_FORMULA_LENGTH:
        raise SpecError(f"the formula has {len(text)} characters; the limit is {limits.MAX_FORMULA_LENGTH}")
    if "#" in text:  # joining the lines would make it swallow the rest
        raise SpecError(f"a formula cannot hold a comment (#); {_GRAMMAR}")
    if text.count("+") >= limits.MAX_TERMS:
        raise SpecError(f"the formula has more than {limits.MAX_TERMS} terms")
    tree, regular = parse_text(text, _GRAMMAR)
    terms: list[Term] = []
    for node in _operands(tree, ast.Add):
        if (term := _term(node, inputs)) in terms:
            raise SpecError(f"the term {ast.unparse(node)} appears twice")
        terms.append(term)
    named = tuple(sorted({index for term in terms for index in term.inputs}))
    return Formula(regular, tuple(term for term in terms if term.axes or len(term.multipliers) > 1), named)


def parse_text(text: str, grammar: str) -> tuple[ast.expr, str]:
    """The syntax tree, and the text with its spacing made regular. `grammar` ends any refusal."""
    try:
        with warnings.catch_warnings(action="error", category=SyntaxWarning):
            tree = ast.parse(" ".join(text.split()), mode="eval").body
        return tree, ast.unparse(tree)
    except (SyntaxError, ValueError) as error:
        raise SpecError(f"cannot read {text[:200]!r}: {error.args[0]}; {grammar}") from error
    except (RecursionError, MemoryError) as error:
        raise SpecError(f"the formula is nested too deeply; {grammar}") from error


def input_index(name: str, inputs: Sequence[Input]) -> int:
    names = [entry.name for entry in inputs]
    if name not in names:
        close = get_close_matches(name, names, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"the inputs are {', '.join(names)}"
        raise SpecError(f"{name!r} is not an input; {hint}")
    return names.index(name)


def _operands(node: ast.expr, operator: type[ast.operator]) -> Iterator[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, operator):
        yield from _operands(node.left, operator)
        yield from _operands(node.right, operator)
    else:
        yield node


def _term(node: ast.expr, inputs: Sequence[Input]) -> Term:
    multipliers: list[int] = []
    axes: tuple[Axis, ...] = ()
    for factor in _operands(node, ast.Mult):
        match factor:
            case ast.Name(id=name):
                multipliers.append(input_index(name, inputs))
            case ast.Call(func=ast.Name(id="s")) if not axes:
                axes = _spline(factor, inputs)
            case _:
                raise SpecError(f"cannot use {ast.unparse(factor)} in {ast.unparse(node)}: {_GRAMMAR}")
    term = Term(tuple(sorted(multipliers)), axes)
    if len(multipliers) > limits.MAX_MULTIPLIERS:
        raise SpecError(f"{ast.unparse(node)} has more than {limits.MAX_MULTIPLIERS} multipliers")
    if sum(inputs[index].control for index in term.inputs) > limits.MAX_TERM_CONTROLS:
        raise SpecError(f"{ast.unparse(node)} has more than {limits.MAX_TERM_CONTROLS} controls")
    return term


def _spline(call: ast.Call, inputs: Sequence[Input]) -> tuple[Axis, ...]:
    names = [argument.id for argument in call.args if isinstance(argument, ast.Name)]
    if not 1 <= len(set(names)) == len(call.args) <= limits.MAX_SPLINE_INPUTS:
        raise SpecError(f"{ast.unparse(call)} must name from 1 to {limits.MAX_SPLINE_INPUTS} different inputs")
    options: dict[str, list[Any]] = {}
    for keyword in call.keywords:
        if keyword.arg not in _OPTIONS or keyword.arg in options:
            raise SpecError(f"cannot use {ast.unparse(keyword)}: s(...) takes each of {', '.join(_OPTIONS)} once")
        options[keyword.arg] = (_knot_lists if keyword.arg == "knots" else _per_axis)(keyword, len(names))
    axes = []
    for position, name in enumerate(names):
        index = input_index(name, inputs)
        entry, own = inputs[index], {key: values[position] for key, values in options.items()}
        knots = even_knots(entry.low, entry.high, own["cells"]) if "cells" in own else entry.knots
        if "knots" in own:
            if "cells" in own:
                raise SpecError(f"{ast.unparse(call)} has both cells and knots; give one")
            knots = check_knots(
                (entry.low, *own["knots"], entry.high), f"the knots of {name}, with the ends of its range,"
            )
        degree = own.get("degree", entry.degree)
        axes.append(Axis(index, knots, degree, resolve_continuity(degree, own.get("continuity"), entry.continuity)))
    return tuple(axes)


def _per_axis(keyword: ast.keyword, count: int) -> list[int]:
    value = keyword.value
    nodes = value.elts if isinstance(value, ast.Tuple | ast.List) else [value] * count
    numbers = [node.value for node in nodes if isinstance(node, ast.Constant) and type(node.value) is int]
    if not len(numbers) == len(nodes) == count:
        raise SpecError(f"{ast.unparse(keyword)} must be one whole number, or one for each of the {count} inputs")
    return numbers


def _knot_lists(keyword: ast.keyword, count: int) -> list[tuple[float, ...]]:
    """The inner knots of each axis. For one axis, the outer brackets may be left out."""
    try:
        lists = msgspec.convert(ast.literal_eval(keyword.value), list[float | tuple[float, ...]])
        if count == 1 and not any(isinstance(item, tuple) for item in lists):
            lists = [tuple(item for item in lists if isinstance(item, float))]
        checked: list[tuple[float, ...]] = msgspec.convert(
            lists, Annotated[list[tuple[float, ...]], msgspec.Meta(min_length=count, max_length=count)]
        )
    except (ValueError, TypeError, msgspec.ValidationError):
        raise SpecError(
            f"{ast.unparse(keyword)} must be a list of inner knots for each of the {count} inputs"
        ) from None
    return checked


def term_text(term: Term, inputs: Sequence[Input]) -> str:
    """The shortest spelling of a term, which gives only what differs from its inputs' own grids."""
    names = [inputs[index].name for index in term.multipliers]
    arguments = [inputs[axis.input].name for axis in term.axes]

    def option(key: str, values: Sequence[object]) -> None:
        alike = len(set(map(str, values))) == 1 and (key != "knots" or len(values) == 1)
        arguments.append(f"{key}={values[0] if alike else tuple(values)}")

    if any(axis.knots != inputs[axis.input].knots for axis in term.axes):
        if all(axis.knots == even_knots(axis.knots[0], axis.knots[-1], axis.cells) for axis in term.axes):
            option("cells", [axis.cells for axis in term.axes])
        else:
            option("knots", [list(axis.knots[1:-1]) for axis in term.axes])
    if any(axis.degree != inputs[axis.input].degree for axis in term.axes):
        option("degree", [axis.degree for axis in term.axes])
    if any(a.continuity != resolve_continuity(a.degree, None, inputs[a.input].continuity) for a in term.axes):
        option("continuity", [axis.continuity for axis in term.axes])
    if term.axes:
        names.append(f"s({', '.join(arguments)})")
    return "*".join(names)
