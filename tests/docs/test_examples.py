"""The demo and the examples, run small."""

import runpy
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
import skimage.data

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def run(tmp_path):
    def run(name, **arguments):
        picture = tmp_path / "picture.png"
        merit = runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](output=picture, **arguments)
        assert matplotlib.image.imread(picture)[..., :3].std() > 0.1
        return merit

    return run


def test_demo_times_each_operator_on_the_photograph(run, capsys):
    results = run("demo", repeats=1)
    timed = [line.split()[0] for line in capsys.readouterr().out.splitlines() if " ms" in line]
    assert timed == ["resize_images", "sample_bilinear", "roi_warping", "shift", "assemble_2d"]
    photo = skimage.data.astronaut() / 255
    np.testing.assert_allclose(results["resize_images"].mean(), photo.mean(), rtol=0.01)
    np.testing.assert_allclose(results["shift"][0, 0, :, :-12], photo[:, 12:, 0], rtol=1e-6)


def test_registration_reaches_a_fraction_of_a_pixel(run):
    errors = run("registration", size=96)
    assert errors["affine"] < errors["unregistered"] / 4
    assert errors["deformable"] < min(0.15, errors["affine"] / 5)


def test_the_brain_is_registered_to_under_half_a_voxel(run, capsys):
    errors = run("brain_registration", voxel=3)
    assert errors["affine"] < errors["unregistered"] / 2
    assert errors["deformable"] < min(0.5, errors["affine"] / 3)
    assert "iteration 10" in capsys.readouterr().out


def test_super_resolution_beats_enlarging_one_frame(run):
    psnr = run("super_resolution", size=96)
    assert psnr["all frames, lsqr"] > psnr["one frame, Lanczos"] + 4


def test_coadd_finds_the_pointing_and_lowers_the_noise(run):
    reported, fitted, one_frame, coadded, flux = run("coadd", size=160).values()
    assert fitted < reported / 4
    assert coadded < one_frame / 2
    assert abs(flux - 1) < 0.005


def test_deskew_recovers_the_specimen_and_shows_progress(run, capsys):
    assert run("deskew", size=96) < 0.02
    assert "100% Completed" in capsys.readouterr().out
