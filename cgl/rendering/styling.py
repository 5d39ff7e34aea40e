"""Styling: turns a layout into an `AdDocument`, with every color and shape decided."""

from cgl.core.content import AdContent, Role
from cgl.core.document import AdDocument
from cgl.imaging.color import Color
from cgl.layout.assets import BrandAssets
from cgl.layout.scene import Scene
from cgl.layout.scoring import AdLayout
from cgl.rendering.backdrop import Backdrop
from cgl.rendering.geometry import build_ornament
from cgl.rendering.logo_styling import LogoStyler
from cgl.rendering.logos import compute_logo_cost
from cgl.rendering.palettes import PaletteSelector
from cgl.rendering.text_styling import TextStyler


class Styler:
    """Styles the layouts of one photo, in any size and for any positions of the parts."""

    def __init__(self, scene: Scene, assets: BrandAssets) -> None:
        self.scene, self.assets = scene, assets
        self._palette_selector = PaletteSelector(scene, self._get_logo_cost)

    def build_document(self, content: AdContent, layout: AdLayout) -> AdDocument:
        backdrop = Backdrop(self.scene, self._palette_selector, content, layout)
        logos, texts, ornaments = LogoStyler(backdrop, self.assets), TextStyler(backdrop), []
        for part in layout.parts:
            if part.element.image:
                logos.add_image(part, part.element.image)
            elif part.element.role is Role.ORNAMENT:
                color = part.element.style.color or backdrop.palette.accent
                ornaments.append(build_ornament(part.box, color))
            elif part.text:
                texts.add_text(part)
        return AdDocument(
            *content.size,
            content.locale,
            backdrop.palette.background,
            tuple(backdrop.lower_shapes),
            backdrop.build_photo_layer(),
            backdrop.scrims,
            (*backdrop.upper_shapes, *ornaments, *logos.shapes, *texts.shapes),
            tuple(logos.images),
            tuple(texts.lines),
        )

    def _get_logo_cost(self, color: Color) -> float:
        """Return 1 if an image needs an underlay on `color`, and 0 if all show as they are."""
        costs = (compute_logo_cost(self.assets, key, color) for key in self.assets.images)
        return max(costs, default=0.0)
