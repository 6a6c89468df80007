"""shift and assemble_2d, with their adjoints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import check, dtypes
from .._core.backend import Array
from .._core.errors import public, unmet
from .._core.specs import Abstract, Blocks, Shaped
from .._engines import arrays, blocks


def shift_spec(x: Shaped, ksize: Any, dilate: Any, name: str = "x.shape") -> Blocks:
    check.batch(name, x.shape)
    kh, kw = check.pair("ksize", ksize)
    if kh < 1 or kw < 1 or kh * kw % 2 == 0:
        raise unmet("ksize is odd and positive", (kh, kw))
    check.expect(f"{name}[1]", x.shape[1], ">=", kh * kw, "kh * kw")
    return Blocks(x.shape, x.shape, dtypes.native(x.dtype), (kh, kw), check.pair("dilate", dilate))


def assemble_spec(x: Shaped, ksize: Any, name: str = "x.shape") -> Blocks:
    check.batch(name, x.shape)
    (n, c, *plane), k = x.shape, check.integer("ksize", ksize)
    check.expect("ksize", k, ">=", 1)
    if k > plane[0] or k > plane[1]:
        check.expect("ksize", k, "<=", min(plane), "min(h, w)")
    check.expect(f"{name}[1]", c, ">=", k * k, "ksize * ksize")
    return Blocks(x.shape, (n, c // k**2, *plane), dtypes.native(x.dtype), (k, k))


@public
def shift(
    x: Array,
    ksize: int | Sequence[int] = 3,
    dilate: int | Sequence[int] = 1,
    *,
    out: Array | None = None,
) -> Array:
    """Move each group of channels in its own direction (Wu et al., arXiv 1711.08141).

    Parameters
    ----------
    x : array
        Floating, of shape ``(n, c, h, w)`` with ``c >= kh * kw``.
    ksize : int or (int, int)
        The odd height `kh` and width `kw` of the grid of directions. The channels form
        ``kh * kw`` groups; the last group, and any channels left over, stay put.
    dilate : int or (int, int)
        The pixels per step down and across. It may be zero or negative.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        Like `x`, with zeros where nothing moved in.

    Examples
    --------
    >>> x = np.tile([1.0, 2.0, 3.0], (1, 3, 1, 1))
    >>> pywarp.shift(x, (1, 3))[0, :, 0]
    array([[2., 3., 0.],
           [0., 1., 2.],
           [1., 2., 3.]])
    """
    backend, x = arrays.first("x", x, dtypes.FLOATING)
    return blocks.apply(backend, shift_spec(x, ksize, dilate), x, (), out)


@public
def shift_backward(
    gy: Array,
    ksize: int | Sequence[int] = 3,
    dilate: int | Sequence[int] = 1,
    *,
    out: Array | None = None,
) -> Array:
    """Apply the exact adjoint of `shift`, which is `shift` with `dilate` negated.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    ksize, dilate
        As in `shift`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.shift_backward(np.ones((1, 3, 1, 3)), (1, 3))[0, 0]
    array([[0., 1., 1.]])
    """
    backend, gy = arrays.first("gy", gy, dtypes.FLOATING)
    return blocks.adjoint(backend, shift_spec(gy, ksize, dilate, "gy.shape"), gy, (), out)


@public
def assemble_2d(x: Array, ksize: int, *, out: Array | None = None) -> Array:
    """Assemble position-sensitive score maps, as InstanceFCN and FCIS do.

    Parameters
    ----------
    x : array
        Floating, of shape ``(n, c, h, w)`` with ``c >= ksize**2``.
    ksize : int
        The plane is cut into `ksize` by `ksize` tiles. With ``kc = c // ksize**2``, tile
        ``(j, i)`` of channel `m` comes from input channel ``(j * ksize + i) * kc + m``.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        Of shape ``(n, kc, h, w)``. Rows and columns left over are zero.

    Examples
    --------
    >>> pywarp.assemble_2d(np.arange(16.0).reshape(1, 4, 2, 2), 2)
    array([[[[ 0.,  5.],
             [10., 15.]]]])
    """
    backend, x = arrays.first("x", x, dtypes.FLOATING)
    return blocks.apply(backend, assemble_spec(x, ksize), x, (), out)


@public
def assemble_2d_backward(
    gy: Array, input_shape: Sequence[int], ksize: int, *, out: Array | None = None
) -> Array:
    """Apply the exact adjoint of `assemble_2d`.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    ksize : int
        As in `assemble_2d`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.assemble_2d_backward(np.ones((1, 1, 2, 2)), (1, 4, 2, 2), 2)[0, 1]
    array([[0., 1.],
           [0., 0.]])
    """
    backend, gy = arrays.first("gy", gy, dtypes.FLOATING)
    x = Abstract(check.input_shape(input_shape), gy.dtype)
    return blocks.adjoint(backend, assemble_spec(x, ksize, "input_shape"), gy, (), out)
