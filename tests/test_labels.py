"""Labels are only shown. Code tells grids and stages apart by `kind` and `key`, so any label can be reworded."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LABELS = {"symbol", "title", "caption", "note", "role"}
USERS_TEXT = {"step.caption", "sheet.title"}
"""A lesson's caption and the name of a workbook's sheet, which are no labels of ours."""
LOOK_UPS = {"get", "index", "startswith", "endswith"}


def is_label(node):
    """The role of a spot or a pane, as against a grid's, is a Literal that mypy checks."""
    if isinstance(node, ast.Subscript):
        return is_label(node.value)
    if not isinstance(node, ast.Attribute):
        return False
    return node.attr in LABELS and not ast.unparse(node).endswith(
        ("spot.role", "hover.role", "selection.role", "pane.role")
    )


def deciding_values(node):
    match node:
        case ast.Compare(left, _, others) if not any(isinstance(other, ast.Call) for other in others):
            return [left, *others]
        case ast.Match(subject) | ast.Subscript(_, subject):
            return [subject]
        case ast.Call(ast.Attribute(owner, method), arguments) if method in LOOK_UPS:
            return [owner, *arguments[:1]]
    return []


def dispatches(source):
    values = (value for node in ast.walk(ast.parse(source)) for value in deciding_values(node))
    return [ast.unparse(value) for value in values if is_label(value)]


@pytest.mark.parametrize(
    "source",
    [
        'grid.symbol == "K"',
        '"turned" in stage.result.symbol',
        "writers[grid.symbol]",
        "tones.get(stage.note[0])",
        'stage.title.startswith("Max")',
        'match grid.role:\n case "Kernel": pass',
    ],
)
def test_each_way_of_deciding_by_a_label_is_seen(source):
    assert dispatches(source)


def test_nothing_is_decided_by_a_label():
    found = {
        f"{path.relative_to(ROOT)}: {label}"
        for package in ("core", "visualizer")
        for path in (ROOT / package).rglob("*.py")
        for label in dispatches(path.read_text("utf-8"))
        if label not in USERS_TEXT
    }
    assert found == set()
