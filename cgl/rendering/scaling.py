"""Scales a document, so that a thumbnail costs only its own pixels."""

from itertools import cycle

from cgl.core.box import Box
from cgl.core.document import AdDocument, Scrim, Shape
from cgl.core.size import Size


def scale_document(document: AdDocument, size: Size) -> AdDocument:
    """Return `document` on a canvas of `size`, which has about the same aspect ratio."""
    if size == document.size:
        return document
    scale_x, scale_y = size.width / document.width, size.height / document.height
    scale = min(scale_x, scale_y)

    def scale_box(box: Box) -> Box:
        return box.scaled(document.size, size)

    def scale_shape(shape: Shape) -> Shape:
        return shape._replace(
            box=scale_box(shape.box),
            corner_radius=shape.corner_radius * scale,
            points=tuple(v * factor for v, factor in zip(shape.points, cycle((scale_x, scale_y)))),
            clip=shape.clip and scale_box(shape.clip),
        )

    def scale_scrim(scrim: Scrim) -> Scrim:
        factor = scale_y if scrim.is_vertical else scale_x
        start, end = round(scrim.start * factor), round(scrim.end * factor)
        # The order of `start` and `end` is the gradient's direction.
        step = 1 if scrim.end > scrim.start else -1
        return scrim._replace(start=start - step * (start == end), end=end)

    photo = document.photo
    return document._replace(
        width=size.width,
        height=size.height,
        backdrop_shapes=tuple(map(scale_shape, document.backdrop_shapes)),
        photo=photo._replace(
            box=scale_box(photo.box),
            window=scale_box(photo.window),
            corner_radius=photo.corner_radius * scale,
            color_limits=tuple(
                limit._replace(box=scale_box(limit.box)) for limit in photo.color_limits
            ),
        ),
        scrims=tuple(map(scale_scrim, document.scrims)),
        shapes=tuple(map(scale_shape, document.shapes)),
        images=tuple(image._replace(box=scale_box(image.box)) for image in document.images),
        lines=tuple(
            line._replace(x=line.x * scale_x, y=line.y * scale_y, font_size=line.font_size * scale)
            for line in document.lines
        ),
    )
