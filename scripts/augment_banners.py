"""Multiplies a small set of banners by random crops and mirror images, for `cgl prepare`.

    python scripts/augment_banners.py ANNOTATIONS.json CLEAN_IMAGES/ OUT/

A mirror image moves the copy to the other side as one block, so its alignment stays the same.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

VARIANT_COUNT, MIRROR_PROBABILITY, MAX_CROP_FRACTION = 8, 0.25, 0.3


def augment_banners(annotation_file: Path, image_directory: Path, output_directory: Path) -> None:
    coco, by_image = json.loads(annotation_file.read_bytes()), defaultdict(list)
    for annotation in coco["annotations"]:
        if annotation.get("text") or annotation["category_id"] == 3:
            by_image[annotation["image_id"]].append(annotation)
    images, annotations, rng = [], [], np.random.default_rng(0)
    output_directory.mkdir(parents=True)
    for entry in coco["images"]:
        source = Image.open(image_directory / entry["file_name"]).convert("RGB")
        boxes = np.array([annotation["bbox"] for annotation in by_image[entry["id"]]])
        start, end = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
        space = np.concatenate([start, source.size - end]).clip(0)
        for variant in range(VARIANT_COUNT):
            limits = np.minimum(space, 0.4 * np.tile(source.size, 2))
            crop = (rng.random(4) * MAX_CROP_FRACTION * limits * bool(variant)).astype(int)
            image, offset = ImageOps.crop(source, tuple(crop.tolist())), -crop[:2]
            if variant and rng.random() < MIRROR_PROBABILITY:
                image = ImageOps.mirror(image)
                offset[0] = image.width - (end[0] - crop[0]) - start[0]
            name = f"{entry['id']}-{variant}.jpg"
            image.save(output_directory / name, quality=90)
            for annotation, box in zip(by_image[entry["id"]], boxes, strict=True):
                bbox = [*(box[:2] + offset).tolist(), *box[2:].tolist()]
                annotations.append(annotation | {"image_id": len(images), "bbox": bbox})
            images.append({"id": len(images), "file_name": name})
    content = {"images": images, "annotations": annotations, "categories": coco["categories"]}
    (output_directory / "annotations.json").write_text(json.dumps(content))


if __name__ == "__main__":
    augment_banners(*map(Path, sys.argv[1:]))
