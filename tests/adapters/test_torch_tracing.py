"""pywarp.torch: a trace follows its input or raises, and never records a constant."""

import io

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensorMode, dispatch_functionalize
from torch.autograd import grad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import pywarp.torch
from tests.adapters.cases import AFFINE, CALLS

pytestmark = pytest.mark.filterwarnings("ignore")  # the tracers' own
REFUSAL = "pywarp.torch cannot be traced by"


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def under_fake_mode(function, x):
    with FakeTensorMode(allow_non_fake_inputs=True):
        function(x)


def aot(function, x):
    from functorch.compile import aot_function, nop

    aot_function(function, nop)(x)


TRACERS = {
    "make_fx": lambda f, x: make_fx(f)(x),
    "make_fx fake": lambda f, x: make_fx(f, tracing_mode="fake", _allow_non_fake_inputs=True)(x),
    "make_fx symbolic": lambda f, x: make_fx(
        f, tracing_mode="symbolic", _allow_non_fake_inputs=True
    )(x),
    "make_fx pre_dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x),
    "jit": lambda f, x: torch.jit.trace(f, x, check_trace=False),
    "onnx": lambda f, x: torch.onnx.export(Module(f), (x,), io.BytesIO(), dynamo=False),
    "export": lambda f, x: torch.export.export(Module(f), (x,), strict=False),
    "fake mode": under_fake_mode,
    "fake tensor": lambda f, x: f(FakeTensorMode(allow_non_fake_inputs=True).from_tensor(x)),
    "functionalize": lambda f, x: torch.func.functionalize(f)(x),
    "functional mode": lambda f, x: dispatch_functionalize(f, FunctionalTensorMode())(x),
    "fx": lambda f, x: torch.fx.symbolic_trace(Module(f)),
    "aot": aot,
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_tracing_any_operator_raises(tracer):
    for one in CALLS.values():
        with pytest.raises(NotImplementedError, match=REFUSAL):
            TRACERS[tracer](lambda x: one.on(x).run(pywarp.torch), torch.tensor(one.first))  # noqa: B023


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize(("name", "value"), [("matrix", AFFINE), ("fill", 2.0)])
def test_tracing_another_argument_raises(tracer, name, value):
    x = torch.ones(4, 5)

    def warp(traced):
        return pywarp.torch.warp(x, **{"matrix": AFFINE, name: traced})

    with pytest.raises(NotImplementedError, match=REFUSAL):
        TRACERS[tracer](warp, torch.tensor(value))


@pytest.mark.parametrize("tracer", [name for name in TRACERS if name != "fx"])
@pytest.mark.parametrize("by", [0, 1], ids=["image", "matrix"])
@pytest.mark.parametrize("create_graph", [False, True])
def test_tracing_only_the_backward_pass_raises(tracer, by, create_graph):
    inputs = [torch.ones(4, 5), torch.tensor(AFFINE)]
    inputs[by].requires_grad_()
    y = pywarp.torch.warp(*inputs)

    def backward(gy):  # torch.jit would trip over y in autograd.grad, before pywarp is reached
        with torch.set_grad_enabled(create_graph):
            return y.grad_fn.apply(gy)[1 + by]

    with pytest.raises(NotImplementedError, match=REFUSAL):
        TRACERS[tracer](backward, torch.ones(4, 5))


def loss(x):
    return pywarp.torch.warp(2 * x, AFFINE, x.shape, fill=x.detach().mean()).sin().sum()


def test_whole_graph_compilation_raises():
    with pytest.raises(torch._dynamo.exc.Unsupported, match="disable"):
        torch.export.export(Module(loss), (torch.ones(4, 5),), strict=True)


def counted(x):
    with FlopCounterMode(display=False):
        return loss(x)


@pytest.mark.parametrize(
    "transform",
    [
        lambda: torch.compile(loss, backend="aot_eager"),
        lambda: torch.compile(loss, backend="aot_eager", dynamic=True),
        lambda: lambda x: checkpoint(loss, x, use_reentrant=False),
        lambda: counted,
    ],
    ids=["compile", "compile dynamic", "checkpoint", "another dispatch mode"],
)
def test_what_runs_on_real_values_follows_its_input(transform):
    torch.compiler.reset()
    transformed = transform()
    for shape in ((4, 5), (4, 5), (6, 3)):
        x = torch.nn.Parameter(torch.rand(shape))
        assert_close(transformed(x), loss(x))
        assert_close(grad(transformed(x), x), grad(loss(x), x))
