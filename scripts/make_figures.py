"""Draw the manual's pictures into docs/images. Needs requirements/docs.txt."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from PIL import Image
from skimage import data

import pywarp

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
DPI = 100
BLUE, PALE, RED = "#1f5fa8", "#dce9f7", "#d62728"


def save(figure: Figure, name: str, palette: bool = True) -> None:
    """Write a PNG. A palette makes it smaller, but shows as bands in a photograph."""
    figure.canvas.draw()
    picture = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
    if palette:
        picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3)
    picture.save(IMAGES / name, optimize=True)
    plt.close(figure)


def sheet(
    panels: dict[tuple[int, int], tuple[str, np.ndarray]], side: int, footer: int = 0
) -> tuple[Figure, list[Axes]]:
    """Lay out titled squares by (row, column), pixel for pixel: nothing resamples them again."""
    gap, title = 10, 26
    rows, columns = np.max(list(panels), axis=0) + 1
    width, height = columns * (side + gap) + gap, rows * (side + title) + gap + footer
    figure = plt.figure(figsize=(width / DPI, height / DPI), dpi=DPI)
    placed = []
    for (row, column), (label, image) in panels.items():
        left, bottom = gap + column * (side + gap), height - (row + 1) * (side + title)
        axes = figure.add_axes((left / width, bottom / height, side / width, side / height))
        axes.imshow(image, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        axes.set_title(label, fontsize=9, pad=4)
        axes.set_axis_off()
        placed.append(axes)
    return figure, placed


def overview() -> Figure:
    side = 176
    photo = data.astronaut() / np.float32(255)
    small = pywarp.resize(photo, (side, side), axes=(0, 1), method="lanczos3")

    matrix = [[1.5, 0.35, -52], [-0.1, 1.6, -22], [0.0005, 0.0022, 0.9]]
    warped = pywarp.warp(small, matrix, axes=(0, 1), method="cubic", fill=1)

    rows, columns = np.indices((side, side))
    coords = rows, columns + 9 * np.sin(rows / 6) * np.clip((rows - 65) / 70, 0, 1)
    rippled = pywarp.sample(small, coords, axes=(0, 1), method="cubic", boundary="reflect")

    batch = photo.transpose(2, 0, 1)[None]
    crop = pywarp.roi_align(batch, [[0, 130, 20, 320, 210]], side, aligned=True)

    points = np.random.default_rng(0).uniform(0, side - 1, (2, 60_000))
    values = pywarp.sample(small, points, axes=(0, 1))
    scattered = pywarp.sample_backward(values, small.shape, points, axes=(0, 1))

    images = {
        "resize": small,
        "warp": warped,
        "sample": rippled,
        "roi_align": crop[0].transpose(1, 2, 0),
        "sample_backward": 0.5 * scattered,
    }
    panels = {(0, i): (name, image.clip(0, 1)) for i, (name, image) in enumerate(images.items())}
    figure, _ = sheet(panels, side, footer=12)
    credit = "Photograph of Eileen Collins: NASA, public domain"
    figure.text(0.99, 0.025, credit, ha="right", fontsize=7.5, color="0.35")
    return figure


def zone_plate() -> Figure:
    side, factor = 160, 4
    length = side * factor
    squared_radius = ((np.indices((length, length)) - (length - 1) / 2) ** 2).sum(0)
    # r / length cycles per pixel at radius r: the input's Nyquist limit at the middle of each side.
    plate = 0.5 + 0.5 * np.cos(np.pi * squared_radius / length)
    plate[squared_radius > (length / 2) ** 2] = 0.5

    def shrunk(method: str, antialias: bool = True) -> np.ndarray:
        return pywarp.resize(plate, (side, side), method=method, antialias=antialias)

    panels = {(0, 0): ("area", shrunk("area")), (1, 0): ("nearest", shrunk("nearest"))}
    for column, method in enumerate(["linear", "cubic", "cubic_sharp", "lanczos3"], 1):
        panels[0, column] = method, shrunk(method)
        panels[1, column] = f"{method}, no antialias", shrunk(method, antialias=False)
    figure, placed = sheet(panels, side)
    for axes in placed:
        axes.add_patch(Circle(((side - 1) / 2,) * 2, side / 2 / factor, fill=False, color=RED))
    return figure


def _turned(image: np.ndarray, scale: float, side: int = 240, **options: object) -> np.ndarray:
    matrix = pywarp.matrices.affine(image.shape[:2], (side, side), rotate=20, scale=scale)
    return pywarp.warp(image, matrix, (side, side), axes=(0, 1), **options)


def _row(images: dict[str, np.ndarray]) -> Figure:
    return sheet({(0, i): panel for i, panel in enumerate(images.items())}, 240)[0]


def holes() -> Figure:
    x = pywarp.resize(data.camera()[60:260, 150:350] / 255, (80, 80))
    x[np.random.default_rng(0).random(x.shape) < 0.04] = x[:, 25] = x[50:62, 48:64] = np.nan
    filled, coverage = _turned(x, 4, method="cubic", nodata=np.nan, return_coverage=True)
    greys = {
        "nearest: the holes": _turned(x, 4, method="nearest"),
        "cubic": _turned(x, 4, method="cubic"),
        "cubic, nodata=nan": filled,
        "its coverage": coverage,
    }
    colours = plt.get_cmap("gray").with_extremes(bad=RED)
    return _row({name: colours(image) for name, image in greys.items()})


def labels() -> Figure:
    rows, columns = np.indices((28, 28)) - 13.5
    x = np.uint8(np.hypot(rows, columns) < 7) * 6 + np.uint8(rows + 3 * np.sin(columns / 3) > 3) * 2
    options = {"nearest": {"method": "nearest"}, "linear": {}, "labels=True": {"labels": True}}
    colours = plt.get_cmap("tab10")
    return _row({name: colours(_turned(x, 12, **own)) for name, own in options.items()})


def turned_zone_plate() -> Figure:
    squared_radius = ((np.indices((1600, 1600)) - 799.5) ** 2).sum(0)
    plate = 0.5 + 0.5 * np.cos(np.pi * squared_radius / 2400)
    options = {
        "linear": {},
        "area": {"method": "area"},
        "linear, antialias=True": {"antialias": True},
        "lanczos3, antialias=True": {"method": "lanczos3", "antialias": True},
    }
    return _row({name: _turned(plate, 0.2, **own) for name, own in options.items()})


def conventions() -> Figure:
    figure, (centres, boundaries) = plt.subplots(
        2, figsize=(8, 5.2), dpi=DPI, height_ratios=(3, 5), layout="constrained"
    )
    n, m = 4, 6
    rows = {
        "input": (np.arange(n), 1),
        "output": ((np.arange(m) + 0.5) * n / m - 0.5, n / m),
        "align_corners=True": (np.linspace(0, n - 1, m), (n - 1) / (m - 1)),
    }
    for row, (positions, width) in enumerate(rows.values()):
        for position in positions:
            corner = position - width / 2, row - 0.35
            centres.add_patch(Rectangle(corner, width, 0.7, fc="white" if row else PALE, ec=BLUE))
        centres.plot(positions, [row] * len(positions), "o", color=RED if row else BLUE)
    centres.set(xlim=(-0.6, n - 0.4), xticks=np.arange(-0.5, n, 0.5))
    centres.set_title(f"Pixel centres: resize from {n} to {m}", loc="left", fontsize=11)

    names = ["constant", "edge", "symmetric", "reflect", "wrap"]
    positions = np.arange(-5, n + 5)
    for row, name in enumerate(names):
        read = pywarp.sample(np.arange(n), [positions], method="nearest", boundary=name, fill=n)
        for position, index in zip(positions, read, strict=True):
            face = PALE if 0 <= position < n else "white"
            boundaries.add_patch(Rectangle((position - 0.5, row - 0.35), 1, 0.7, fc=face, ec=BLUE))
            boundaries.text(position, row, [*"abcd", "fill"][index], ha="center", va="center")
    boundaries.set(xlim=(-5.6, n + 4.6), xticks=positions, xlabel="position in the input")
    boundaries.set_title("Boundaries: what lies around a b c d", loc="left", fontsize=11)

    for axes, labels in ((centres, list(rows)), (boundaries, names)):
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.tick_params(left=False)
        axes.spines[["left", "right", "top"]].set_visible(False)
    return figure


def chart() -> Figure:
    """Each workload's lead, from the tables in docs/performance.md."""
    lines = (IMAGES.parent / "performance.md").read_text(encoding="utf-8").splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    leads = sorted((float(r[5]), r[0], r[2]) for r in rows if len(r) > 5 and "/" in r[0])
    figure, axes = plt.subplots(figsize=(9.4, 14), dpi=DPI, layout="constrained")
    for place, (lead, _, peer) in enumerate(leads):
        axes.barh(place, lead - 1, 0.72, left=1, color=BLUE if lead >= 1 else RED)
        axes.text(max(lead, 1) * 1.03, place, f"{lead:.3g}x {peer}", va="center", fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.7, 3 * leads[-1][0]), ylim=(-0.7, len(leads) - 0.3))
    ticks = [1, 2, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set_yticks(range(len(leads)), [name for _, name, _ in leads], fontsize=8)
    axes.set_title("pywarp's speed over the fastest peer's, on two threads", loc="left")
    axes.spines[["right", "top"]].set_visible(False)
    return figure


def main() -> None:
    plt.switch_backend("agg")
    IMAGES.mkdir(exist_ok=True)
    save(overview(), "overview.png", palette=False)
    save(zone_plate(), "zone-plate.png")
    save(holes(), "holes.png")
    save(labels(), "labels.png")
    save(turned_zone_plate(), "zone-plate-turned.png")
    save(conventions(), "conventions.png")
    save(chart(), "leads.png")


if __name__ == "__main__":
    main()
