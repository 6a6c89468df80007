"""pywarp.torch as registered operators: a trace follows its input or raises."""

import io

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad, grad
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

import pywarp.torch
from tests.adapters.cases import AFFINE, BOXES, EVERY, random
from tests.adapters.watching import Watcher

pytestmark = pytest.mark.filterwarnings("ignore")  # the tracers' own


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *tensors):
        return self.function(*tensors)


def on_tensors(name):
    """The call as a function of its tensors, in a form that the compiler can follow; and those."""
    arguments = EVERY[name].map_arrays(torch.tensor).arguments
    keys = [key for key, value in arguments.items() if isinstance(value, torch.Tensor)]
    options = {key: value for key, value in arguments.items() if key not in keys}
    function = getattr(pywarp.torch, EVERY[name].name)
    for key in keys[:1] if "footprint" in name else keys:
        arguments[key].requires_grad_(key != "fill" and arguments[key].is_floating_point())

    def called(*tensors):
        return function(**dict(zip(keys, tensors, strict=True)), **options)

    return called, [arguments[key] for key in keys]


def with_gradients(function, tensors):
    results = tree_leaves(function(*tensors))
    total = sum(y.abs().square().sum() for y in results)
    leaves = [tensor for tensor in tensors if tensor.requires_grad]
    return results, grad(total, leaves) if total.requires_grad else ()


def assert_follows(traced, function, tensors):
    """On another image than was traced."""
    tensors = [(2 * tensors[0].detach()).requires_grad_(tensors[0].requires_grad), *tensors[1:]]
    assert_close(with_gradients(traced, tensors), with_gradients(function, tensors))


@pytest.mark.parametrize(
    "name", ["resize", "grid_sample", "roi_align", "holes in deform", "labels"]
)
def test_opcheck(name):
    function, tensors = on_tensors(name)
    if tensors[0].ndim == 4:
        tensors[0] = tensors[0].contiguous(memory_format=torch.channels_last)
    with Watcher() as watcher:
        with_gradients(function, tensors)
    assert watcher.calls
    for operator, arguments in dict(watcher.calls).items():
        is_final = name == "roi_align" and operator is torch.ops.pywarp.gradient.default
        arguments = [
            own.detach().requires_grad_(own.is_floating_point() and not is_final)
            if isinstance(own, torch.Tensor)
            else own
            for own in arguments
        ]
        torch.library.opcheck(operator, tuple(arguments))


@pytest.mark.parametrize("name", EVERY)
def test_one_whole_graph(name):
    function, tensors = on_tensors(name)
    assert_follows(torch.compile(function, backend="aot_eager", fullgraph=True), function, tensors)


TRACERS = {
    "make_fx": lambda f, tensors: make_fx(f)(*tensors),
    "make_fx symbolic": lambda f, tensors: make_fx(f, tracing_mode="symbolic")(*tensors),
    "make_fx pre_dispatch": lambda f, tensors: make_fx(f, pre_dispatch=True)(*tensors),
    "export": lambda f, tensors: torch.export.export(Module(f), tuple(tensors)).module(),
    "strict export": lambda f, tensors: torch.export.export(
        Module(f), tuple(tensors), strict=True
    ).module(),
}


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("name", ["sample", "roi_warping", "holes in resize", "colour"])
def test_a_trace_follows_its_input(tracer, name):
    function, tensors = on_tensors(name)
    assert_follows(TRACERS[tracer](function, tensors), function, tensors)


def network(x, grid, boxes):
    """Every engine, with lengths that follow the input's."""
    height, width = x.shape[2:]
    y = pywarp.torch.resize(x, (2 * height, width + 1), axes=(2, 3), method="cubic")
    y = pywarp.torch.warp(y, AFFINE, (height, width), axes=(2, 3), fill=x.detach().mean())
    y = pywarp.torch.spline_filter(pywarp.torch.shift(y, (1, 3), 9), boundary="edge", axes=(2, 3))
    y = pywarp.torch.sample(y, (grid[0, :, :1, 0], grid[0, 0, :, 1]), axes=(2, 3), dtype=np.float64)
    y = pywarp.torch.deform(y, grid.movedim(-1, 1), axes=(2, 3), nodata=-1.0, fill=0.0)
    return pywarp.torch.roi_align(pywarp.torch.grid_sample(y, grid), boxes, (2, 3), 0.5)


def inputs(batch, height, width, count):
    arrays = random(batch, 3, height, width), random(batch, width + 9, height + 9, 2)
    boxes = np.resize(BOXES, (count, 5))
    return [torch.tensor(array, requires_grad=True) for array in (*arrays, boxes)]


def test_one_graph_serves_every_size():
    compiled = torch.compile(network, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_follows(compiled, network, inputs(4, 6, 7, 8))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_follows(compiled, network, inputs(2, 11, 4, 3))


def test_an_exported_program_serves_every_size_and_can_be_saved():
    batch = Dim("batch")
    shapes = (
        {0: batch, 2: Dim("h"), 3: Dim("w")},
        {0: batch, 1: Dim("u"), 2: Dim("v")},
        {0: Dim("r")},
    )
    program = torch.export.export(
        Module(network), tuple(inputs(4, 6, 7, 8)), dynamic_shapes=(shapes,)
    )
    torch.export.save(program, file := io.BytesIO())
    assert_follows(torch.export.load(file).module(), network, inputs(2, 11, 4, 3))


def test_the_text_that_saved_programs_hold_is_still_read():
    text = (
        '{"Call":{"name":"warp","spec":{"Points":{"dtype":{"dtype":"float32"},"axes":[0],'
        '"point_axes":[0],"positions":{"Positions":{"kind":3}},"sampling":{"Sampling":{"method":'
        '{"Method":"linear"},"boundaries":[{"Boundary":{"name":"constant","code":0}}],'
        '"derivative":[0]}},"fill":6.0}}}}'
    )
    x, matrix = torch.tensor([2.0, 4.0]), torch.tensor([[1, 0.5]])
    y = torch.ops.pywarp.apply(x, None, matrix, *[None] * 4, text, [2], [2])
    assert y.tolist() == [3, 5]


def test_inductor():
    def step(x, matrix):
        return pywarp.torch.warp(x.mT, matrix, axes=(2, 3))

    x = torch.rand(2, 3, 4, 5).contiguous(memory_format=torch.channels_last).mT
    matrix = torch.tensor(AFFINE)
    assert_close(torch.compile(step, fullgraph=True)(x, matrix), step(x, matrix), check_stride=True)


def dual(function):
    def tangent(matrix):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(function(forward_ad.make_dual(matrix, matrix))).tangent

    return tangent


@pytest.mark.parametrize(
    ("transform", "backend"),
    [(torch.func.jacfwd, "aot_eager"), (torch.func.jacrev, "aot_eager"), (dual, "eager")],
)
def test_a_transform_inside_a_graph(transform, backend):
    def slopes(x, matrix):
        return transform(lambda m: pywarp.torch.warp(x, m))(matrix)

    tensors = torch.tensor(random(4, 5)), torch.tensor(AFFINE)
    assert slopes(*tensors).any()
    assert_close(torch.compile(slopes, backend=backend, fullgraph=True)(*tensors), slopes(*tensors))


@pytest.mark.parametrize("place", range(3))
def test_a_graph_refuses_tensors_that_it_was_not_made_for(place):
    tensors = [torch.ones(2, 4, 5), torch.ones(2, 2, 3, 3), torch.ones(2, 4, 5)]
    graph = make_fx(lambda x, u, w: pywarp.torch.deform(x, u, axes=(1, 2), weights=w))(*tensors)
    tensors[place] = tensors[place].mT[..., :2].contiguous() if place < 2 else torch.ones(3)
    with pytest.raises(
        (pywarp.InvalidType, RuntimeError), match=r"that were traced|invalid for input"
    ):
        graph(*tensors)


def test_shapes_without_values():
    for name in EVERY:
        function, tensors = on_tensors(name)
        expected = [(y.shape, y.dtype) for y in tree_leaves(function(*tensors))]
        with FakeTensorMode() as mode:
            fakes = function(*map(mode.from_tensor, tensors))
        for found in (fakes, function(*(tensor.to("meta") for tensor in tensors))):
            assert [(y.shape, y.dtype) for y in tree_leaves(found)] == expected


@pytest.mark.parametrize(
    "trace",
    [
        lambda f, x: torch.jit.trace(f, x, check_trace=False),
        lambda f, x: torch.onnx.export(Module(f), (x,), io.BytesIO(), dynamo=False),
        lambda f, x: torch.fx.symbolic_trace(lambda x: f(x)),
    ],
    ids=["jit", "onnx", "fx"],
)
def test_the_older_tracers_are_refused(trace):
    for function in (
        lambda x: pywarp.torch.resize(x, (3, 3)),
        lambda x: pywarp.torch.warp(torch.ones(4, 5), x),
        lambda x: pywarp.torch.warp(torch.ones(4, 5), AFFINE, fill=x.sum()),
    ):
        with pytest.raises(NotImplementedError, match=r"pywarp\.torch cannot be traced by"):
            trace(function, torch.ones(2, 3))


def loss(x):
    return (
        pywarp.torch.warp(2 * x, AFFINE, torch.tensor([3, 4]), fill=x.detach().mean()).sin().sum()
    )


@pytest.mark.parametrize(
    "transform",
    [
        lambda: torch.compile(loss, backend="aot_eager"),
        lambda: lambda x: checkpoint(loss, x, use_reentrant=False),
    ],
    ids=["a graph break", "checkpoint"],
)
def test_an_option_may_be_a_tensor_where_values_are_at_hand(transform):
    transformed = transform()
    for shape in ((4, 5), (6, 3)):
        assert_follows(transformed, loss, [torch.rand(shape, requires_grad=True)])


def test_lists_may_hold_dynamic_numbers():
    def flipped(x, step):
        return pywarp.torch.warp(x, [[1, 0, step], [0, -1, x.shape[1] - 1]], fill=step)

    compiled = torch.compile(flipped, backend="aot_eager", fullgraph=True, dynamic=True)
    for x, step in ((torch.rand(4, 5), 0.3), (torch.rand(6, 7), 0.1)):
        assert_close(compiled(x, step), flipped(x, step), rtol=0, atol=0)


@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)
def test_counts_may_depend_on_values():
    def kept(x, boxes):
        some = boxes[boxes[:, 0] > 0]
        points = pywarp.torch.sample(x, (some[:, 0], boxes[boxes[:, 0] > 0][:, 1]), axes=(2, 3))
        return points, pywarp.torch.roi_align(x, [some, boxes], 2)

    tensors = [torch.rand(2, 3, 4, 5, requires_grad=True), torch.tensor(BOXES[:, 1:])]
    assert_follows(torch.compile(kept, backend="aot_eager", fullgraph=True), kept, tensors)


def test_an_option_that_must_be_read_is_named():
    with pytest.raises(torch._dynamo.exc.Unsupported, match="pywarp must read shape"):
        torch.compile(loss, fullgraph=True)(torch.ones(4, 5))
