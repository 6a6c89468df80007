"""Resize, sample, ROI-warp, shift and assemble a photograph; print timings and write demo.png.

The photograph is NASA's portrait of Eileen Collins (public domain), from scikit-image.
"""

import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import skimage.data
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import pywarp

# Batch index, x1, y1, x2, y2: the face, the shuttle, the mission patch and the helmet.
BOXES = np.array(
    [
        [0, 140, 10, 315, 190],
        [0, 350, 0, 470, 290],
        [0, 122, 338, 218, 432],
        [0, 275, 335, 510, 510],
    ]
)


def swirl(size: int) -> tuple[np.ndarray, np.ndarray]:
    row, column = 0.72 * size, 0.45 * size
    ys, xs = np.indices((size, size), np.float32)
    ys, xs = ys - row, xs - column
    angle = 4 * np.exp(-(xs**2 + ys**2) / (0.18 * size) ** 2)
    cos, sin = np.cos(angle), np.sin(angle)
    return column + cos * xs - sin * ys, row + sin * xs + cos * ys


def milliseconds(call: Callable[[], object], repeats: int) -> float:
    return 1000 * min(timeit.repeat(call, number=1, repeat=repeats))


def main(output: Path = Path("demo.png"), repeats: int = 20) -> dict[str, np.ndarray]:
    photo = skimage.data.astronaut().astype(np.float32) / 255
    x = np.ascontiguousarray(photo.transpose(2, 0, 1)[None])  # (n, c, h, w)
    xs, ys = swirl(len(photo))
    tints = np.array([[1, 0.6, 0.6], [0.6, 1, 0.6], [0.6, 0.6, 1], [1, 1, 0.5]], np.float32)
    tinted = (tints[:, :, None, None] * x).reshape(1, 12, *x.shape[2:])

    # Each operator, its adjoint, and what the picture shows.
    steps: dict[str, tuple[Callable[[], np.ndarray], Callable[[np.ndarray], object], str]] = {
        "resize_images": (
            lambda: pywarp.resize_images(x, (384, 768)),
            lambda gy: pywarp.resize_images_backward(gy, x.shape),
            "to 384 by 768",
        ),
        "sample_bilinear": (
            lambda: pywarp.sample_bilinear(photo, xs, ys),
            lambda gy: pywarp.sample_bilinear_backward(gy, photo.shape, xs, ys),
            "along a swirl",
        ),
        "roi_warping": (
            lambda: pywarp.roi_warping(x, BOXES, (256, 256)),
            lambda gy: pywarp.roi_warping_backward(gy, x.shape, BOXES),
            "four boxes, each to 256 by 256",
        ),
        "shift": (
            lambda: pywarp.shift(x, (1, 3), 12),
            lambda gy: pywarp.shift_backward(gy, (1, 3), 12),
            "red goes left, green right, blue stays",
        ),
        "assemble_2d": (
            lambda: pywarp.assemble_2d(tinted, 2),
            lambda gy: pywarp.assemble_2d_backward(gy, tinted.shape, 2),
            "one tile from each of four tinted copies",
        ),
    }

    pywarp.show_config()
    print(f"\nA 512 by 512 colour photograph in float32, best of {repeats} runs:\n")
    print(f"{'':16}{'forward':>11}{'backward':>11}")
    results, titles = {}, {}
    for name, (forward, backward, caption) in steps.items():
        results[name] = y = forward()
        there = milliseconds(forward, repeats)
        back = milliseconds(lambda backward=backward, y=y: backward(y), repeats)
        print(f"{name:16}{there:8.2f} ms{back:8.2f} ms")
        titles[name] = f"{name}: {there:.2f} ms\n{caption}"

    draw(photo, results, titles, output)
    print(f"\nWrote {output}")
    return results


def draw(
    photo: np.ndarray, results: dict[str, np.ndarray], titles: dict[str, str], output: Path
) -> None:
    figure = Figure(figsize=(12, 9), layout="constrained")
    first, *panels = figure.subplots(2, 3, subplot_kw={"xticks": [], "yticks": []}).flat
    first.imshow(photo)
    first.set_title("The input, with four boxes\nEileen Collins (NASA, public domain)")
    for _, x1, y1, x2, y2 in BOXES:
        first.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color="cyan"))
    for panel, (name, result) in zip(panels, results.items(), strict=True):
        if name == "roi_warping":
            result = np.block([[result[:1], result[1:2]], [result[2:3], result[3:]]])
        panel.imshow((result[0].transpose(1, 2, 0) if result.ndim == 4 else result).clip(0, 1))
        panel.set_title(titles[name])
    figure.savefig(output)


if __name__ == "__main__":
    main()
