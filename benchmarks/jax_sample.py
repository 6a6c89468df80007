"""A linear `sample` of a volume under jax.jit, with its gradients, beside JAX's own.

    python -m benchmarks.jax_sample [--size 128]

It needs requirements/adapters.txt. Both use all the cores that they are given.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates

import pywarp
import pywarp.jax

ROUNDS = 15


def squared_error(
    sample: Callable, x: jax.Array, coords: jax.Array, target: jax.Array
) -> jax.Array:
    return jnp.square(sample(x, coords) - target).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=128)
    shape, rng = (parser.parse_args().size,) * 3, np.random.default_rng(0)
    field = pywarp.resize(rng.normal(0, 3, (3, 6, 6, 6)), shape, axes=(1, 2, 3), method="cubic")
    arrays = rng.random(shape), np.indices(shape) + field, rng.random(shape)
    arguments = [jnp.asarray(array, jnp.float32) for array in arrays]
    samplers = pywarp.jax.sample, lambda x, coords: map_coordinates(x, list(coords), order=1)
    pywarp.show_config()
    print(f"JAX {jax.__version__}; a volume of {shape}, float32; medians of {ROUNDS} rounds\n")
    print("| value, and gradient by | pywarp, ms | map_coordinates, ms | lead |")
    print("| --- | --- | --- | --- |")
    for label, by in (("the image", (0,)), ("the coordinates", (1,)), ("both", (0, 1))):
        steps = [jax.jit(jax.value_and_grad(partial(squared_error, own), by)) for own in samplers]
        for ours, theirs in zip(
            *(jax.tree.leaves(step(*arguments)) for step in steps), strict=True
        ):
            np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4)
        seconds: list[list[float]] = [[], []]
        for _ in range(ROUNDS):
            for step, times in zip(steps, seconds, strict=True):
                started = time.perf_counter()
                jax.block_until_ready(step(*arguments))
                times.append(time.perf_counter() - started)
        ours, theirs = (1000 * statistics.median(times) for times in seconds)
        print(f"| {label} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    main()
