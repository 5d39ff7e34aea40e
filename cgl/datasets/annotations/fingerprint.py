"""The identity of a poster in prepared data."""

import hashlib

from cgl.datasets.annotations.records import Poster


def compute_fingerprint(poster: Poster, image_version: str) -> str:
    """Hash everything that determines the poster's row, with `image_version` of its image file.

    The hashed text is part of training data format 1: its labels are literals, not class or field
    names. Append a new field only where it has a value, so that stored fingerprints still match.
    """
    frame = poster.frame and f"Size(width={poster.frame.width}, height={poster.frame.height})"
    boxes = [(kind.value, tuple(edges)) for kind, edges in poster.boxes]
    issues = ", ".join(
        f"Problem(poster={issue.poster!r}, outcome={issue.action!r}, "
        f"reason={issue.reason!r}, message={issue.message!r})"
        for issue in poster.issues
    )
    text = (
        f"Poster(name={poster.name!r}, image={poster.image!r}, row={poster.row}, "
        f"inpainted={poster.inpainted}, frame={frame}, "
        f"frame_is_assumed={poster.frame_is_assumed}, boxes={boxes}, problems=[{issues}])"
    )
    if any(map(any, poster.labels)):
        text += f" labels={[tuple(label) for label in poster.labels]}"
    return hashlib.sha256((text + image_version).encode()).hexdigest()[:32]
