"""Fetching and decoding a batch of photos, with an error value for each one that fails."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cgl.core.size import WORKING_PIXELS
from cgl.errors import ImageError
from cgl.imaging.decoding import Photo, PhotoDecoder
from cgl.storage.fetching import FetchedFile, Fetcher


class PhotoRequest(NamedTuple):
    """One photo to load.

    Attributes:
        uri: A local path, s3:// URI or HTTP(S) URL.
        perceptual_hash: The hash that a run stored. A photo that differs gives a `changed` error.
        min_pixels: The pixel count below which decoding does not downscale.
        keeps_decoder: Whether the photo is needed at other resolutions too.
    """

    uri: str
    perceptual_hash: str | None = None
    min_pixels: float = WORKING_PIXELS
    keeps_decoder: bool = False


class LoadedPhoto(NamedTuple):
    """`version` is the `FetchedFile.version` of the file that `photo` was decoded from."""

    photo: Photo
    version: str
    decoder: PhotoDecoder | None = None


def load_photos(
    fetcher: Fetcher, requests: Sequence[PhotoRequest]
) -> Iterator[LoadedPhoto | ImageError]:
    """Yield a result for each of `requests` in order. Downloads run ahead; decoding is lazy."""
    return map(_decode_file, fetcher.fetch_all([request.uri for request in requests]), requests)


def matches_perceptual_hash(perceptual_hash: str, content: bytes) -> bool:
    """Return whether `content` decodes to the photo that has `perceptual_hash`."""
    result = _decode_file(FetchedFile(content, ""), PhotoRequest("", perceptual_hash))
    return isinstance(result, LoadedPhoto)


def _decode_file(file: FetchedFile | ImageError, request: PhotoRequest) -> LoadedPhoto | ImageError:
    if isinstance(file, ImageError):
        return file
    try:
        decoder = PhotoDecoder(file.content)
        photo = decoder.load_photo(request.min_pixels)
        if request.perceptual_hash:
            photo.verify_perceptual_hash(request.perceptual_hash)
    except ImageError as error:
        # The traceback would keep the file and its decoded pixels in memory.
        return ImageError(error.reason, error.message)
    return LoadedPhoto(photo, file.version, decoder if request.keeps_decoder else None)
