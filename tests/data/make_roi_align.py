"""Write roi_align.npz beside this file. Needs torchvision."""

import itertools
from pathlib import Path

import numpy as np
import torch
import torchvision

# Boxes that are whole, tiny, empty, inverted, outside, too large, and on the cut-off at -1 and n.
SPECIAL = [
    [0, 0, 0, 11, 9],
    [1, 2, 3, 8, 5],
    [0, 4.2, 3.1, 4.5, 3.3],
    [1, 3, 3, 3, 3],
    [0, 8.5, 6.25, 2, 1],
    [1, 7, 1, 6, 6],
    [0, 20, 20, 30, 30],
    [1, -90, -70, 130, 150],
    [0, -1.5, -1.5, 0.5, 1.5],
    [1, 9.5, 6.5, 11.5, 9.5],
]


def main():
    rng, arrays = np.random.default_rng(0), {}
    for ratio, aligned, scale in itertools.product([-1, 1, 3], [False, True], [1.0, 0.3]):
        corners = np.sort(rng.uniform(-3, 13, (4, 2, 2)), 1).reshape(4, 4)
        rois = np.r_[SPECIAL, np.c_[rng.integers(0, 2, 4), corners]]
        rois[:, 1:] /= scale
        x = torch.tensor(rng.integers(-99, 100, (2, 2, 9, 11)) / 64, requires_grad=True)
        y = torchvision.ops.roi_align(x, torch.tensor(rois), (3, 2), scale, ratio, aligned)
        gy = rng.integers(-99, 100, tuple(y.shape)) / 64
        y.backward(torch.tensor(gy))
        case = {"x": x.detach(), "rois": rois, "output_shape": (3, 2), "spatial_scale": scale}
        case |= {"sampling_ratio": ratio, "aligned": aligned}
        case |= {"y": y.detach(), "gy": gy, "gx": x.grad}
        label = f"ratio={ratio},aligned={aligned},scale={scale}"
        arrays |= {f"{label}/{name}": np.asarray(value) for name, value in case.items()}
    np.savez_compressed(Path(__file__).with_name("roi_align.npz"), **arrays)
    print("torchvision", torchvision.__version__)


if __name__ == "__main__":
    main()
