"""`cgl annotate`: finished ads to COCO boxes with roles and text."""

import json
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cgl.catalog.feed_files import is_hidden
from cgl.catalog.sources import PHOTO_SUFFIXES
from cgl.config.annotation import AnnotateCommand, AnnotateSpec
from cgl.config.signature import implement_command
from cgl.core.progress import ProgressCallback
from cgl.datasets.ad_analysis.analyzer import AdAnalyzer, AnalyzedAd
from cgl.datasets.ad_analysis.coco_export import build_coco
from cgl.datasets.ad_analysis.logos import mark_logos
from cgl.errors import CglError, ImageError, UsageError
from cgl.model_io.model_store import StoredSaliency, read_saliency
from cgl.storage import Location, PathLike

_MAX_THREAD_COUNT = 8


@dataclass(frozen=True)
class AnnotateSummary:
    """The result of `annotate`. Images are named by their path under the source.

    Attributes:
        ad_count: The ads in the file.
        role_counts: Their elements by role, including "logo" and "underlay".
        without_text: The images in which no text was recognized. They are not in the file.
        failures: The error message of each unusable image.
    """

    ad_count: int
    role_counts: Mapping[str, int]
    without_text: list[str]
    failures: dict[str, str]


@implement_command(AnnotateCommand)
def annotate(
    ads: PathLike, out: PathLike, spec: AnnotateSpec, progress: ProgressCallback
) -> AnnotateSummary:
    """Find the texts, roles and underlays of finished ads, and write them as COCO JSON."""
    source, output_file = Location.parse(ads), Location.parse(out)
    _check_output_file(output_file, spec.overwrite)
    images = _list_images(source)
    analyzed: dict[str, AnalyzedAd] = {}
    without_text, failures = [], {}
    # Opened first, so that an unwritable local OUT fails before the slow part.
    with output_file.open_atomic() as path, path.open("w", encoding="utf-8") as file:
        results = _analyze_images(images.values(), read_saliency(spec.model))
        for count, (name, result) in enumerate(zip(images, results, strict=True), 1):
            if isinstance(result, ImageError):
                failures[name] = result.message
            elif result.texts:
                analyzed[name] = result
            else:
                without_text.append(name)
            progress(count, len(images))
        if not analyzed:
            name = next(iter(failures or without_text))
            cause = failures.get(name, "no text was recognized")
            raise CglError(f"{source} has no usable ad: {name}: {cause}")
        analyzed = mark_logos(analyzed)
        json.dump(build_coco(analyzed), file, indent=1, ensure_ascii=False)
    role_counts = Counter(text.role.value for ad in analyzed.values() for text in ad.texts)
    role_counts.update("underlay" for ad in analyzed.values() for _ in ad.underlays)
    return AnnotateSummary(len(analyzed), role_counts, without_text, failures)


def _check_output_file(file: Location, overwrite: bool) -> None:
    if not file.name.lower().endswith(".json") or (file.exists() and not file.is_file()):
        raise UsageError(f"OUT must be the path of a .json file, got {file}")
    if file.is_file() and not overwrite:
        raise UsageError(f"{file} exists, and may contain corrections; --overwrite replaces it")


def _list_images(source: Location) -> dict[str, Location]:
    """Return the images by relative path. Unlike `list_photos`, this includes cgl's own ads."""
    images = {
        _escape_invalid_bytes(name): location
        for location in source.list_files()
        if location.suffix in PHOTO_SUFFIXES
        and not is_hidden(name := location.get_relative_path(source))
    }
    if not images:
        cause = "is not an image, and contains none" if source.exists() else "does not exist"
        raise CglError(f"{source} {cause}")
    return images


def _escape_invalid_bytes(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _analyze_images(
    images: Iterable[Location], saliency: StoredSaliency
) -> Iterator[AnalyzedAd | ImageError]:
    """Yield a result for each of `images` in order, from one thread for each CPU."""
    thread_state = threading.local()

    def analyze_image(image: Location) -> AnalyzedAd | ImageError:
        if _escape_invalid_bytes(image.path) != image.path:
            return ImageError("bad_name", "the file name is not UTF-8; rename it")
        if not hasattr(thread_state, "analyzer"):
            thread_state.analyzer = AdAnalyzer(saliency)
        try:
            return thread_state.analyzer.analyze_image(image)
        except ImageError as error:
            # The traceback would keep the decoded pixels in memory.
            return ImageError(error.reason, error.message)

    thread_count = min(os.process_cpu_count() or 1, _MAX_THREAD_COUNT)
    with ThreadPoolExecutor(thread_count) as pool:
        yield from pool.map(analyze_image, images, buffersize=2 * thread_count)
