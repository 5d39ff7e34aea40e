"""Lossless storage of a binary mask as compressed chain codes.

Format version 1: the version byte, then a zlib stream. The stream holds little-endian uint32
values (width, height, contour count, then x, y and step count of each contour), followed by one
byte per step: `3 * (dy + 1) + (dx + 1)`.
"""

import zlib

import cv2
import numpy as np

from cgl.imaging.filters import Mask

FORMAT_VERSION = 1
_HEADER_DTYPE = np.dtype("<u4")


def encode_mask(mask: Mask) -> bytes:
    """Encode a bool [h, w] mask."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    header, steps = [mask.shape[1], mask.shape[0], len(contours)], []
    for contour in contours:
        points = contour.reshape(-1, 2)
        header += [*points[0], len(points) - 1]
        steps.append(((np.diff(points, axis=0) + 1) @ (1, 3)).astype(np.uint8).tobytes())
    payload = np.array(header, _HEADER_DTYPE).tobytes() + b"".join(steps)
    return bytes([FORMAT_VERSION]) + zlib.compress(payload)


def decode_mask(encoded: bytes) -> Mask:
    """Return the bool [h, w] mask that `encode_mask` encoded.

    Raises:
        ValueError: `encoded` has another format version, or is corrupt.
    """
    if encoded[:1] != bytes([FORMAT_VERSION]):
        raise ValueError(f"Expected mask format version {FORMAT_VERSION}, found {encoded[:1]!r}")
    try:
        payload = zlib.decompress(encoded[1:])
    except zlib.error as error:
        raise ValueError(f"The encoded mask is corrupt: {error}") from error
    width, height, contour_count = np.frombuffer(payload, _HEADER_DTYPE, 3).tolist()
    header = np.frombuffer(payload, _HEADER_DTYPE, 3 + 3 * contour_count)
    offset, contours = header.nbytes, []
    for x, y, step_count in header[3:].reshape(-1, 3).tolist():
        codes = np.frombuffer(payload, np.uint8, step_count, offset).astype(np.int32)
        steps = np.column_stack([codes % 3, codes // 3]) - 1
        contours.append(np.vstack([(x, y), steps]).cumsum(axis=0).astype(np.int32))
        offset += step_count
    mask = np.zeros((height, width), np.uint8)
    cv2.drawContours(mask, contours, -1, (1,), cv2.FILLED)
    return mask.view(np.bool_)
