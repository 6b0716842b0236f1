"""What lies between the matrix products of an update. In torch, each of these would be several passes over memory.

NumPy has no bfloat16, so those arrays come as their bits, in uint16. Activations are `[count, batch, width]`.
"""

from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from gym_demogrid.engine.jit import kernel

EPSILON = 1e-5  # As in torch's LayerNorm.
_vectorized = partial(kernel, fastmath=True, error_model="numpy")


def _number(stored: Any) -> Any:
    """As a float32. Only compiled code calls this and `_like`."""


def _like(array: np.ndarray, number: Any) -> Any:
    """As that array stores it."""


@overload(_number, strict=False, jit_options={"forceinline": True})
def _number_by_type(stored: Any) -> Any:
    if stored == types.uint16:
        return lambda stored: np.uint32(np.uint32(stored) << np.uint32(16)).view(np.float32)
    return lambda stored: stored


@overload(_like, strict=False, jit_options={"forceinline": True})
def _like_by_type(array: Any, number: Any) -> Any:
    if array.dtype == types.uint16:
        return lambda array, number: np.uint32(np.float32(number).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16)
    return lambda array, number: number


@_vectorized
def normalize(sums: np.ndarray, biases: np.ndarray, scales: np.ndarray, outputs: np.ndarray) -> None:
    """Bias, LayerNorm and ReLU. `sums` become the normalized values, which `normalize_back` needs with the `scales`."""
    width = sums.shape[2]
    for member in range(sums.shape[0]):
        bias = biases[member, 0]
        for at in range(sums.shape[1]):
            row, output = sums[member, at], outputs[member, at]
            total = squares = np.float32(0)
            for unit in range(width):
                value = _number(row[unit]) + bias[unit]
                total += value
                squares += value * value
            mean = total / np.float32(width)
            variance = max(squares / np.float32(width) - mean * mean, np.float32(0))
            scale = scales[member, at] = np.float32(1) / np.sqrt(variance + np.float32(EPSILON))
            for unit in range(width):
                value = (_number(row[unit]) + bias[unit] - mean) * scale
                row[unit], output[unit] = _like(row, value), _like(output, max(value, np.float32(0)))


@_vectorized
def normalize_back(slopes: np.ndarray, normalized: np.ndarray, scales: np.ndarray, bias_slopes: np.ndarray) -> None:
    """From the loss's `slopes` by the outputs to those by the sums, which take the place of `normalized`."""
    width = slopes.shape[2]
    for member in range(slopes.shape[0]):
        bias = bias_slopes[member, 0]
        bias[:] = 0
        for at in range(slopes.shape[1]):
            given, row, scale = slopes[member, at], normalized[member, at], scales[member, at]
            total = along = np.float32(0)
            for unit in range(width):
                value = _number(row[unit])
                slope = _number(given[unit]) * np.float32(value > 0)
                total += slope
                along += slope * value
            total, along = total / np.float32(width), along / np.float32(width)
            for unit in range(width):
                value = _number(row[unit])
                slope = (_number(given[unit]) * np.float32(value > 0) - total - along * value) * scale
                bias[unit] += slope
                row[unit] = _like(row, slope)


@_vectorized
def adam(
    weights: np.ndarray,
    rounded: np.ndarray,
    slopes: np.ndarray,
    moments: np.ndarray,
    step: int,
    rate: float,
    decay: float,
) -> None:
    """One step of AdamW, with its usual constants. `rounded` gets a copy of the new weights."""
    means, squares = moments[0], moments[1]
    size, correction = np.float32(rate / (1 - 0.9**step)), np.float32(1 / (1 - 0.999**step))
    kept, tiny = np.float32(1 - rate * decay), np.float32(1e-20)  # Slopes of 0 would decay into slow subnormals.
    for at in range(len(weights)):
        mean = means[at] = np.float32(0.9) * means[at] + np.float32(0.1) * slopes[at] + tiny
        square = squares[at] = np.float32(0.999) * squares[at] + np.float32(0.001) * slopes[at] * slopes[at] + tiny
        weight = weights[at] = kept * weights[at] - size * mean / (np.sqrt(square * correction) + np.float32(1e-8))
        rounded[at] = _like(rounded, weight)
