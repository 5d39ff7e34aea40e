"""Analyzed ads as the COCO file that `prepare` reads."""

from collections.abc import Iterator, Mapping
from typing import Any

from cgl.core.box import Box
from cgl.core.content import Role
from cgl.core.layout import KINDS, Kind
from cgl.datasets.ad_analysis.analyzer import AnalyzedAd

FORMAT_VERSION = 1


def build_coco(ads: Mapping[str, AnalyzedAd]) -> dict[str, Any]:
    """Return the content of the JSON file. The keys of `ads` are the images' file names."""
    images, annotations = [], []
    for image_id, (file_name, ad) in enumerate(ads.items(), 1):
        images.append({"id": image_id, "file_name": file_name, **ad.size.to_row()})
        annotations += [{"image_id": image_id, **entry} for entry in _iterate_annotations(ad)]
    return {
        "info": {"description": "Written by `cgl annotate`", "version": FORMAT_VERSION},
        "images": images,
        "annotations": [{"id": index, **entry} for index, entry in enumerate(annotations, 1)],
        "categories": [{"id": _get_category_id(kind), "name": kind.value} for kind in KINDS],
    }


def _iterate_annotations(ad: AnalyzedAd) -> Iterator[dict[str, Any]]:
    for text in ad.texts:
        if text.role is Role.LOGO:
            yield _build_annotation(Kind.LOGO, text.box)
            continue
        yield _build_annotation(Kind.TEXT, text.box) | {
            "role": text.role.value,
            "text": text.text,
            "line_count": text.line_count,
            "font_size": text.font_size,
            "ink_bbox": list(text.ink),
        }
    for box in ad.underlays:
        yield _build_annotation(Kind.UNDERLAY, box)


def _build_annotation(kind: Kind, box: Box) -> dict[str, Any]:
    return {
        "category_id": _get_category_id(kind),
        "bbox": list(box),
        "area": box.area,
        "iscrowd": 0,
    }


def _get_category_id(kind: Kind) -> int:
    return KINDS.index(kind) + 1
