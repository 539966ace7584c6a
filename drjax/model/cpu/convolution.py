"""A full convolution for CPUs."""

from jax import lax
from jaxtyping import Array, Float

from drjax.model.loops import Rows

Images = Float[Array, "batch height width channels"]
Kernel = Float[Array, "k k inputs outputs"]


def convolve_images(x: Images, kernel: Kernel, stride: int, same: bool) -> Images:
    """XLA's own convolution. A kernel with fewer inputs than x has channels makes groups."""
    return lax.conv_general_dilated(
        x,
        kernel.astype(x.dtype),
        window_strides=(stride, stride),
        padding="SAME" if same else [(len(kernel) // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // kernel.shape[2],
    )


def convolve(x: Rows, kernel: Kernel, stride: int, same: bool, batch: int) -> Rows:
    y = convolve_images(
        x.reshape(*x.shape[:2], -1, batch).transpose(3, 1, 2, 0), kernel, stride, same
    )
    return y.transpose(3, 1, 2, 0).reshape(y.shape[3], y.shape[1], -1)
