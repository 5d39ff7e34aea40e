"""Reading all posters of an annotation file or directory, and locating their images."""

from dataclasses import dataclass, field
from functools import cache

from cgl.catalog.feed_files import is_hidden
from cgl.config.training import PrepareSpec
from cgl.datasets.annotations.coco import read_coco
from cgl.datasets.annotations.fingerprint import compute_fingerprint
from cgl.datasets.annotations.hub import read_hub
from cgl.datasets.annotations.image_finder import ImageFinder, is_inpainted_name
from cgl.datasets.annotations.pku import read_pku
from cgl.datasets.annotations.records import SKIPPED_FILE, SKIPPED_POSTER, AnnotationIssue, Poster
from cgl.errors import CglError, ImageError
from cgl.storage import ListedFile, Location

_READERS = {".json": read_coco, ".csv": read_pku, ".tsv": read_pku, ".parquet": read_hub}


@dataclass
class Annotations:
    posters: dict[str, Poster] = field(default_factory=dict)
    """By fingerprint, which changes with the poster's boxes and with its image file."""
    issues: list[AnnotationIssue] = field(default_factory=list)


def read_annotations(
    source: Location,
    spec: PrepareSpec,
    excluded_directory: Location | None = None,
    allow_repeats: bool = False,
) -> Annotations:
    """Read every annotation file at or under `source`.

    Args:
        source: An annotation file or a directory.
        spec: Supplies the image directory, the class aliases and the inpainting method.
        excluded_directory: The output directory, which may be inside `source`.
        allow_repeats: Whether one image may have several posters, as in an evaluation.
    """
    files = [
        file
        for file in source.walk_files()
        if file.location.suffix in _READERS
        and not is_hidden(file.location.get_relative_path(source))
        and not (excluded_directory and file.location.is_within(excluded_directory))
    ]
    if not files:
        cause = f"contains no {', '.join(_READERS)} file" if source.exists() else "does not exist"
        raise CglError(f"{source} {cause}")
    image_directory = Location.parse(spec.images or (source.parent if source.is_file() else source))
    get_finder = cache(lambda: ImageFinder(image_directory))
    annotations, seen_images = Annotations(), set()
    for file in files:
        for poster in _read_posters(file, spec, annotations.issues, is_only_file=len(files) == 1):
            image_file = file
            try:
                if poster.row is None:
                    directory = file.location.parent
                    image_file = get_finder().find_image(
                        poster.image, directory, spec.inpaint != "white"
                    )
                    poster.image = str(image_file.location)
                    poster.inpainted = is_inpainted_name(poster.image)
                if (poster.image, poster.row) in seen_images and not allow_repeats:
                    raise ImageError(
                        "repeated", "the image is annotated twice; the first poster is used"
                    )
            except ImageError as error:
                poster.add_issue(SKIPPED_POSTER, error.reason, error.message)
                annotations.issues += poster.issues
                continue
            seen_images.add((poster.image, poster.row))
            image_version = (
                f"{image_file.version}{len(annotations.posters) if allow_repeats else ''}"
            )
            annotations.posters[compute_fingerprint(poster, image_version)] = poster
    return annotations


def _read_posters(
    file: ListedFile, spec: PrepareSpec, issues: list[AnnotationIssue], is_only_file: bool
) -> list[Poster]:
    try:
        records = list(_READERS[file.location.suffix](file.location, spec.classes))
    except CglError as error:
        if is_only_file:
            raise
        records = [AnnotationIssue(file.location.name, SKIPPED_FILE, "not_annotations", str(error))]
    issues += [record for record in records if isinstance(record, AnnotationIssue)]
    return [record for record in records if isinstance(record, Poster)]
