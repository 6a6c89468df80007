"""Antialiased resize beside Pillow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from ..support.arrays import noise

FILTERS = {"linear": Image.BILINEAR, "cubic": Image.BICUBIC, "lanczos3": Image.LANCZOS}


@pytest.mark.parametrize("method", FILTERS)
def test_resize(both, method):
    for h, w, new_h, new_w in np.random.default_rng(0).integers(1, 60, (20, 4)).tolist():
        x = noise((h, w), "f4")
        expected = np.asarray(Image.fromarray(x).resize((new_w, new_h), FILTERS[method]))
        for module in both:
            # Pillow rounds each pass to float32, and we a dozen times: 2**-24 of sums under 2.5.
            assert_allclose(module.resize(x, (new_h, new_w), method=method), expected, 0, 2e-6)


@pytest.mark.cpu_only
def test_an_image_counts_as_an_array(pw):
    x = noise((12, 17, 3), "u1")
    y = pw.resize(Image.fromarray(x), (7, 9), axes=(0, 1))
    np.testing.assert_array_equal(y, pw.resize(x, (7, 9), axes=(0, 1)))
