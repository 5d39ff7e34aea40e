"""A brief's fonts and images, opened once."""

from PIL import Image

from cgl.content.brief import Brief, BriefSpec, RuleSpec
from cgl.content.theme import load_theme
from cgl.errors import ImageError, UsageError
from cgl.imaging.decoding import load_artwork
from cgl.imaging.svg_logo import is_svg, rasterize_svg
from cgl.layout.text import Font, load_font, load_font_family

_MAX_IMAGE_SIDE = 2000
_CACHE: dict[str, "BrandAssets"] = {}


class BrandAssets:
    """Raises UsageError if a font or an image of `brief` cannot be used."""

    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        labels = {element.image: element.name for element in brief.elements if element.image}
        self.images = {
            key: _load_trimmed_image(brief.assets[key], label) for key, label in labels.items()
        }
        tables: list[BriefSpec | RuleSpec] = [brief.spec, *brief.spec.rule]
        for table in tables:
            names = [table.font, table.bold_font]
            if not isinstance(table.theme, str):
                names += [style.font for _, style in load_theme(table.theme).role]
            for name in filter(None, names):
                self.get_font(name)

    @classmethod
    def get_cached(cls, brief: Brief) -> "BrandAssets":
        """The last instance is kept, since a program passes the same brief for every photo."""
        if (assets := _CACHE.get("last")) is None or assets.brief != brief:
            assets = _CACHE["last"] = cls(brief)
        return assets

    def get_font(self, name: str, weight: int = 400) -> Font:
        """Return the asset with the key `name`, or else the bundled family of that name."""
        content = self.brief.assets.get(name)
        return load_font_family(name, weight) if content is None else load_font(content, weight)


def _load_trimmed_image(content: bytes, label: str) -> Image.Image:
    """A transparent border would misalign the image with the other elements."""
    try:
        image = (
            rasterize_svg(content, _MAX_IMAGE_SIDE) if is_svg(content) else load_artwork(content)
        )
    except ImageError as error:
        raise UsageError(f"the image of {label} cannot be used: {error}") from error
    image.thumbnail((_MAX_IMAGE_SIDE, _MAX_IMAGE_SIDE))
    if not (visible_box := image.getchannel("A").getbbox()):
        raise UsageError(f"the image of {label} is wholly transparent")
    return image.crop(visible_box)
