"""The source writes a conditional where it could multiply by a boolean."""

import ast
import re

import pytest

from tests.reference.python import SOURCES

BOOLEAN_NAME = re.compile(r"bool|any|all|isinstance|startswith|endswith|exists|(is|has|can)_\w+")
# A name's type is not in the syntax tree, so the names that may repeat a literal are listed.
COUNT_NAME = re.compile(r"len|max|min|count|index|rindex|width|cells|whole")


def name_of(node):
    match node:
        case ast.Call(func=function):
            return name_of(function)
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def is_boolean(node):
    match node:
        case ast.Compare() | ast.UnaryOp(op=ast.Not()) | ast.Constant(value=bool()):
            return True
        case ast.BoolOp(values=values):
            return any(map(is_boolean, values))
    return bool(BOOLEAN_NAME.fullmatch(name_of(node)))


def is_sequence(node):
    match node:
        case ast.List() | ast.Tuple() | ast.JoinedStr() | ast.Constant(value=str() | bytes()):
            return True
    return False


def is_count(node):
    return isinstance(node, ast.Constant | ast.BinOp) or bool(COUNT_NAME.fullmatch(name_of(node)))


def lines_that_multiply_by_a_boolean(source):
    lines = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.BinOp(left, ast.Mult(), right) | ast.AugAssign(left, ast.Mult(), right):
                for value, factor in ((left, right), (right, left)):
                    if is_boolean(factor) or (is_sequence(value) and not is_count(factor)):
                        lines.add(node.lineno)
    return sorted(lines)


@pytest.mark.parametrize(
    "source",
    ["[x] * flag", "flag * 's'", "text * bool(x)", "text * (n > 1)", "text * (a and not b)", "names *= path.is_dir()"],
)
def test_multiplying_by_a_boolean_is_found(source):
    assert lines_that_multiply_by_a_boolean(source) == [1]


@pytest.mark.parametrize("source", ["' ' * width", "[0] * len(rows)", "'-' * (n + 1)", "'=' * 3", "price * tokens"])
def test_multiplying_by_a_number_is_allowed(source):
    assert lines_that_multiply_by_a_boolean(source) == []


def test_the_source_does_not_multiply_by_a_boolean():
    found = [
        f"{path}:{line}"
        for folder in SOURCES
        for path in folder.rglob("*.py")
        for line in lines_that_multiply_by_a_boolean(path.read_text(encoding="utf-8"))
    ]
    assert found == [], "Write a conditional. If the factor is a number, add its name to COUNT_NAME."
