"""COCO JSON: flat as labeling tools export it, or with a list for each image as in CGL v1."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from cgl.core.size import Size
from cgl.datasets.annotations.classes import CGL_CLASSES, ClassMap, normalize_id
from cgl.datasets.annotations.records import SKIPPED_BOX, SKIPPED_POSTER, AnnotationIssue, Poster
from cgl.errors import CglError
from cgl.storage import Location

_MAX_SIDE_DIGITS = 18


def read_coco(file: Location, aliases: Mapping[str, str]) -> Iterator[Poster | AnnotationIssue]:
    """Yield the posters and issues in `file`. `aliases` maps class names to kinds."""
    content = _load_coco_json(file)
    names = {category.get("id"): category.get("name") for category in content["categories"]}
    is_cgl = all(CGL_CLASSES.get(key) == str(name).casefold() for key, name in names.items())
    is_nested = any(isinstance(entry, list) for entry in content["annotations"])
    classes = ClassMap(CGL_CLASSES | names if is_cgl and is_nested else names, aliases)

    posters: dict[str, Poster] = {}
    duplicate_ids = set()
    for image in content["images"]:
        key, poster = normalize_id(image.get("id")), parse_coco_image(image)
        if posters.setdefault(key, poster).name != poster.name:
            duplicate_ids.add(key)
            yield AnnotationIssue(
                poster.name, SKIPPED_POSTER, "repeated_id", f"two images have id {key}"
            )
    for entry in content["annotations"]:
        for box in entry if isinstance(entry, list) else [entry]:
            fields = box if isinstance(box, dict) else {}
            key = normalize_id(fields.get("image_id"))
            if key in posters:
                class_id, bbox = fields.get("category_id"), fields.get("bbox")
                classes.add_box(posters[key], class_id, bbox, False, fields)
            else:
                yield AnnotationIssue(
                    file.name, SKIPPED_BOX, "unknown_image", f"no image has id {key}"
                )
    for key, poster in posters.items():
        if key in duplicate_ids:
            yield AnnotationIssue(
                poster.name, SKIPPED_POSTER, "repeated_id", f"two images have id {key}"
            )
        else:
            yield poster


def parse_coco_image(image: Mapping[str, Any]) -> Poster:
    """Return a poster without boxes for one entry of COCO's `images`."""
    name = str(image.get("file_name") or image.get("url") or image.get("id"))
    sides = [normalize_id(image.get(side)) for side in ("width", "height")]
    is_known = all(
        side.isdecimal() and len(side) <= _MAX_SIDE_DIGITS and int(side) for side in sides
    )
    return Poster(name, name, frame=Size(*map(int, sides)) if is_known else None)


def _load_coco_json(file: Location) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise CglError(f"{file} is not JSON: {error}") from error
    if not isinstance(content, dict) or "images" not in content:
        raise CglError(f"{file} is not COCO: it has no 'images'. Export the labels as COCO")
    if not content.get("annotations"):
        raise CglError(f"{file} has no boxes: its 'annotations' are missing or empty")
    content.setdefault("categories", [])
    for key, entry_type in (("images", dict), ("categories", dict), ("annotations", object)):
        entries = content[key]
        if not isinstance(entries, list) or not all(isinstance(e, entry_type) for e in entries):
            raise CglError(f"{file} is not COCO: {key!r} must be a list of objects")
    return content
