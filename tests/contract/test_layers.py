"""Imports go only downward, and a spec is pure."""

import ast
import graphlib
import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import pywarp
from pywarp._core.specs import Abstract
from pywarp._ops.missing import Keywords
from pywarp._ops.table import OPERATORS

from ..support import typical
from ..support.arrays import noise
from ..support.calls import call

PACKAGE = Path(pywarp.__file__).parent
LAYERS = ["_core", "_cpu", "_cuda", "_engines", "_ops", "_adapters"]


def _imports(path):
    """The package's own modules that a file imports, anywhere in it."""
    text = path.read_text()
    if path.suffix == ".py":
        nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)]
        found = [(n.level, n.module or "", [a.name for a in n.names]) for n in nodes if n.level]
    else:
        matches = re.findall(r"^from (\.+)(\S*) c?import (\w*)", text, re.MULTILINE)
        found = [(len(dots), module, [name]) for dots, module, name in matches]
    for level, module, names in found:
        base = path.parents[level - 1].joinpath(*module.split("."))
        for name in names:
            is_module = name and base.is_dir() and any(base.glob(f"{name}.*"))
            yield base / name if is_module or (name and (base / name).is_dir()) else base


def _graph():
    graph = {}
    for path in (path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd")):
        module = path.parent if path.stem == "__init__" else path.with_suffix("")
        graph.setdefault(module, set()).update(set(_imports(path)) - {module})
    return graph


def _layer(module):
    top = (*module.relative_to(PACKAGE).parts, "")[0]
    return LAYERS.index(top) if top in LAYERS else len(LAYERS)


def test_imports_go_only_downward():
    edges = [(module, other) for module, others in _graph().items() for other in others]
    assert {_layer(module) for module, _ in edges} == set(range(len(LAYERS) + 1))
    assert [edge for edge in edges if _layer(edge[1]) > _layer(edge[0])] == []


def test_no_imports_run_in_a_circle():
    graph = _graph()
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(graph)


@pytest.mark.parametrize("name", [name for name in pywarp.__all__ if name != "__version__"])
def test_a_pickle_names_only_public_things(name):
    pickled = pickle.dumps(getattr(pywarp, name))
    assert b"pywarp._" not in pickled
    assert pickle.loads(pickled) is getattr(pywarp, name)


@pytest.mark.parametrize("name", OPERATORS)
def test_a_spec_foretells_the_result_from_shapes_alone(name):
    filtering = call(name, x=noise((4, 5), "u1"), boundary="edge")
    operator, one = OPERATORS[name], filtering if name == "spline_filter" else typical.named(name)
    bound = inspect.signature(operator.function).bind(**one.arguments)
    bound.apply_defaults()
    left_out = "out", *Keywords._fields
    options = {key: value for key, value in bound.arguments.items() if key not in left_out}
    arrays = [np.asarray(options.pop(key)) for key in (operator.image, *operator.geometry)]
    spec = operator.spec(*(Abstract(array.shape, array.dtype) for array in arrays), **options)
    y = one.run(pywarp)
    assert (spec.shape, spec.dtype) == (y.shape, y.dtype)
