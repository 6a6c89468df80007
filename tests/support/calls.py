"""A call as data, and the backward calls that belong to a forward one."""

from typing import NamedTuple

import numpy as np

# Each operator, with the suffix of its gradient by geometry and the arguments that hold it.
OPERATORS = {
    "resize": None,
    "resize_images": None,
    "shift": None,
    "assemble_2d": None,
    "sample": ("coords", ["coords"]),
    "sample_nearest": None,
    "sample_bilinear": ("coords", ["xs", "ys"]),
    "sample_lanczos": ("coords", ["xs", "ys"]),
    "warp": ("matrix", ["matrix"]),
    "deform": ("field", ["field"]),
    "grid_sample": ("grid", ["grid"]),
    "roi_warping": ("rois", ["rois"]),
    "roi_align": ("rois", ["rois"]),
}
DIFFERENTIABLE = [name for name, gradient in OPERATORS.items() if gradient]


def _brief(value):
    if isinstance(value, np.ndarray):
        shown = f" {value.tolist()}" if value.size <= 20 else ""
        return f"<{value.dtype.str} {value.shape} strides {value.strides}{shown}>"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_brief, value))})"
    return repr(value)


class Call(NamedTuple):
    """Every argument is passed by name. The first is the image, or `gy`."""

    name: str
    arguments: dict

    def __repr__(self):
        listed = ", ".join(f"{key}={_brief(value)}" for key, value in self.arguments.items())
        return f"{self.name}({listed})"

    @property
    def operator(self):
        return self.name.split("_backward")[0]

    @property
    def kind(self):
        if "_backward_" in self.name:
            return "gradient"
        return "adjoint" if self.name.endswith("_backward") else "forward"

    @property
    def differentiated(self):
        """The names of the arguments that a gradient is by."""
        return ["matrix"] if self.name.endswith("_matrix") else OPERATORS[self.operator][1]

    @property
    def first(self):
        return next(iter(self.arguments.values()))

    @property
    def takes_out(self):
        return not (self.kind == "gradient" and "xs" in self.arguments)

    def run(self, module, **more):
        return getattr(module, self.name)(**self.arguments, **more)

    def replace(self, **changes):
        return Call(self.name, self.arguments | changes)

    def on(self, first):
        return self.replace(**{next(iter(self.arguments)): first})

    def without(self, *names):
        return Call(self.name, {k: v for k, v in self.arguments.items() if k not in names})

    def map_arrays(self, function):
        def mapped(value):
            if isinstance(value, tuple):
                return tuple(map(mapped, value))
            return function(value) if isinstance(value, np.ndarray) else value

        return Call(self.name, {key: mapped(value) for key, value in self.arguments.items()})

    def adjoint(self, gy):
        rest = self.without("x", "im", "shape", "output_shape", "fill", "dtype").arguments
        shape = {} if self.name == "shift" else {"input_shape": self.first.shape}
        return Call(f"{self.name}_backward", {"gy": gy, **shape, **rest})

    def gradient(self, gy):
        rest = self.without("shape", "output_shape", "dtype", "derivative").arguments
        return Call(f"{self.name}_backward_{OPERATORS[self.name][0]}", {"gy": gy, **rest})

    def family(self, gy):
        """This forward call, its adjoint, and any gradients by geometry."""
        calls = [self, self.adjoint(gy), *([self.gradient(gy)] if OPERATORS[self.name] else [])]
        if self.name == "deform" and "matrix" in self.arguments:
            calls.append(Call("deform_backward_matrix", calls[-1].arguments))
        return calls


def call(name, **arguments):
    return Call(name, arguments)
