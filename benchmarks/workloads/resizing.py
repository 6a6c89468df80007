"""Resizing, and its adjoint."""

from functools import partial

import cv2
import cykooz_resizer as fir
import kornia_rs
import numpy as np
import pic_scale
import torch
import torch.nn.functional as F
from PIL import Image
from scipy import ndimage

from .common import Shape, Workload, aten, floor, noise, onnx_op, size, tensor, workload


@workload("core/resize-tiny", (1, 3), (16, 16), (32, 32), 1)
@workload("core/resize-down", (16, 3), (512, 512), (224, 224), 1.8)
@workload("core/resize-logits", (4, 21), (65, 65), (513, 513), 1.3)
@workload("core/resize-up", (8, 64), (64, 64), (128, 128), 2)
def resize_images(lead: Shape, src: Shape, dst: Shape, bar: float) -> Workload:
    src, dst = size(*src), size(*dst)
    x = noise(*lead, *src)
    t, planes = tensor(x), x.reshape(-1, *src)
    by_torch = partial(F.interpolate, size=dst, mode="bilinear", align_corners=True)

    def by_opencv() -> None:
        y = np.empty((len(planes), *dst), np.float32)
        for plane, out in zip(planes, y, strict=True):
            cv2.resize(plane, dst[::-1], out)

    sizes = {"_roi": None, "_scales": None, "sizes": np.array([*lead, *dst])}
    peers = {
        "torch": partial(by_torch, t),
        "opencv": by_opencv,
        "onnxruntime": onnx_op(
            "Resize", {"x": x}, sizes, mode="linear", coordinate_transformation_mode="align_corners"
        ),
    }
    return Workload(
        lambda pw: pw.resize_images(x, dst), peers["torch"], peers, floor([x], lead + dst), bar
    )


@workload("core/resize-down-backward", (16, 3), (512, 512), (224, 224), 3)
@workload("core/resize-up-backward", (8, 64), (64, 64), (128, 128), 5)
def resize_images_backward(lead: Shape, src: Shape, dst: Shape, bar: float) -> Workload:
    src, dst = size(*src), size(*dst)
    gy = noise(*lead, *dst)
    peers = {"torch": partial(aten.upsample_bilinear2d_backward, tensor(gy), dst, lead + src, True)}
    return Workload(
        lambda pw: pw.resize_images_backward(gy, lead + src),
        peers["torch"],
        peers,
        floor([gy], lead + src),
        bar,
    )


@workload("resize/sky-f32-lanczos", np.float32, (4096, 4096), (), (1000, 1000), "lanczos3", 2.5)
@workload("resize/photo-u8-up-cubic", np.uint8, (720, 1280), (3,), (1080, 1920), "cubic", 1.2)
@workload("resize/photo-u8-lanczos", np.uint8, (3000, 4000), (3,), (768, 1024), "lanczos3", 1.5)
@workload("resize/photo-u8-linear", np.uint8, (1080, 1920), (3,), (224, 224), "linear", 1.2)
@workload("resize/slide-u16-cubic", np.uint16, (2048, 2048), (), (900, 900), "cubic", 2)
def resize_picture(
    dtype: type, src: Shape, channels: Shape, dst: Shape, method: str, bar: float
) -> Workload:
    src, dst = size(*src), size(*dst)
    scale = 1 if dtype == np.float32 else np.iinfo(dtype).max
    x = ((noise(*src, *channels) / 2 + 0.25) * scale).astype(dtype)
    picture = Image.fromarray(x)
    name = {"linear": "BILINEAR", "cubic": "BICUBIC", "lanczos3": "LANCZOS"}[method]
    plan = pic_scale.Plan(
        src[::-1],
        dst[::-1],
        getattr(pic_scale.Resampling, name),
        picture.mode,
        workers=torch.get_num_threads(),
    )
    pixel = {
        np.uint8: fir.PixelType.U8x3,
        np.uint16: fir.PixelType.U16,
        np.float32: fir.PixelType.F32,
    }
    source, target = (
        fir.ImageData(*src[::-1], pixel[dtype], x.tobytes()),
        fir.ImageData(*dst[::-1], pixel[dtype]),
    )
    kernel = getattr(
        fir.FilterType, {"linear": "bilinear", "cubic": "catmull_rom"}.get(method, method)
    )
    options = fir.ResizeOptions(
        fir.ResizeAlg.convolution(kernel),
        thread_pool=fir.ResizerThreadPool(torch.get_num_threads()),
    )
    peers = {
        "pillow": partial(picture.resize, dst[::-1], getattr(Image.Resampling, name)),
        "pic-scale": partial(plan.resize, picture),
        "fast_image_resize": partial(fir.Resizer().resize, source, target, options),
    }
    if dtype != np.uint16:
        t = tensor(np.atleast_3d(x))[None].permute(0, 3, 1, 2)
        peers["torch"] = partial(F.interpolate, t, dst, mode=name.lower(), antialias=True)
    if dtype == np.uint8:
        peers["kornia-rs"] = partial(kornia_rs.imgproc.resize, x, dst, name.lower())
        if method == "linear":
            del peers["kornia-rs"]  # its bilinear does not antialias
    if dst[0] > src[0]:
        peers["opencv"] = partial(cv2.resize, x, dst[::-1], interpolation=cv2.INTER_CUBIC)
    return Workload(
        lambda pw: pw.resize(x, dst, axes=(0, 1), method=method),
        peers["pillow"],
        peers,
        floor([x], dst + channels, dtype),
        bar,
        5e-3 if dtype == np.uint8 else 1e-4,
    )


@workload("resize/antialias-backward")
def resize_antialias_backward() -> Workload:
    src, dst = (8, 3, *size(512, 512)), size(128, 128)
    gy = noise(8, 3, *dst)
    peers = {"torch": partial(aten._upsample_bicubic2d_aa_backward, tensor(gy), dst, src, False)}
    return Workload(
        lambda pw: pw.resize_backward(gy, src, axes=(2, 3), method="cubic"),
        peers["torch"],
        peers,
        floor([gy], src),
        5,
    )


@workload("resize/fits-area")
def resize_fits() -> Workload:
    """Big-endian with blank pixels, as a FITS file holds it. OpenCV needs native bytes first."""
    src, dst = size(4096, 4096), size(1500, 1500)
    x = noise(*src).astype(">f4")
    x[::97, ::89] = np.nan
    peers = {
        "opencv": lambda: cv2.resize(x.astype(np.float32), dst[::-1], interpolation=cv2.INTER_AREA)
    }
    return Workload(
        lambda pw: pw.resize(x, dst, method="area"),
        peers["opencv"],
        peers,
        floor([x], dst),
        2,
        5e-4,
    )


@workload("resize/volume")
def resize_volume() -> Workload:
    x, dst = noise(*size(128, 128, 128)), size(192, 192, 192)
    peers = {
        "torch": lambda: F.interpolate(tensor(x)[None, None], dst, mode="trilinear")[0, 0],
        "scipy": partial(
            ndimage.zoom, x, np.divide(dst, x.shape), order=1, mode="nearest", grid_mode=True
        ),
    }
    return Workload(lambda pw: pw.resize(x, dst), peers["torch"], peers, floor([x], dst), 5)
