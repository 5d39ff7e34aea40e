"""Random ad content and canvas sizes, as input to the layout search in `cgl synth`."""

import math

import numpy as np

from cgl.content.brief import Fractions
from cgl.content.resolution import SAFE_ZONES
from cgl.content.theme import THEME_NAMES
from cgl.core.content import Role
from cgl.core.layout import Kind
from cgl.core.size import ALL_DISPLAY_SIZES, SOCIAL_SIZES, Size
from cgl.datasets.ad_records import AdRecord, ElementRecord

_VOCABULARY = (
    "Air All Aluminum Backpack Bag Bottle Ceramic Chair Classic Collection Compact Cordless Cotton "
    "Crew Daily Desk Electric Essentials Everyday Fit Fleece for Headphones Hiking Hoodie in "
    "Insulated Jacket Kettle Lamp Leather Light Lightweight Linen Made Max Men's Mini Mug New Oak "
    "of Organic Outdoor Pack Performance Pro Recycled Runner Set Shirt Short Smart Sofa Stainless "
    "Steel Studio Summer Tank Tee the Trail Two-Tone Vacuum Watch Waterproof Wireless with Women's "
    "Wool 12 750ml 2-Pack XL"
)
_WORDS = _VOCABULARY.split()
_PRICE_FORMATS = ("${:,.2f}", "${:,.2f}", "${:,.0f}", "{:.2f} €", "{:,.2f} EUR", "From ${:,.0f}")
_FIXED_TEXTS = {
    Role.RATING: ("4.5 (120)", "4.8", "4 (37)", "4.7 (1,204)", "4.6 (89 reviews)"),
    Role.BADGE: ("-30%", "-5%", "-45%", "New", "Sale", "2 for 1", "Save 20%", "Online exclusive"),
    Role.CTA: ("Buy", "Buy now", "Shop now", "Shop now", "Learn more", "See the collection"),
}
# The median character count, and the standard deviation of its logarithm.
_TEXT_LENGTHS = {
    Role.TITLE: (21, 0.55),
    Role.KICKER: (13, 0.4),
    Role.BODY: (38, 0.55),
    Role.LEGAL: (42, 0.45),
}
# In a sparse ad and in a sale ad.
_PROBABILITIES = {
    Role.LOGO: (0.6, 0.92),
    Role.KICKER: (0.35, 0.65),
    Role.TITLE: (0.97, 1.0),
    Role.BODY: (0.4, 0.2),
    Role.ORNAMENT: (0.08, 0.02),
    Role.RATING: (0.1, 0.7),
    Role.PRICE: (0.6, 1.0),
    Role.OLD_PRICE: (0.3, 0.85),
    Role.BADGE: (0.2, 0.85),
    Role.CTA: (0.7, 0.95),
    Role.LEGAL: (0.15, 0.8),
}
_OPTIONAL_PROBABILITIES = {Role.TITLE: 0.0, Role.PRICE: 0.1, Role.CTA: 0.1, Role.LEGAL: 0.2}
_SALE_PROBABILITY, _PIN_PROBABILITY, _ZONE_PROBABILITY = 0.6, 0.08, 0.03
_STORY_SIZE = Size(1080, 1920)


def sample_ad_size(rng: np.random.Generator) -> Size:
    """Return a social size, a display size or, for the formats between them, a random one."""
    choice = rng.random()
    if choice < 0.88:
        # The medium rectangle and the leaderboard are the commonest display sizes.
        display_sizes = (*ALL_DISPLAY_SIZES, *(Size(300, 250), Size(728, 90)) * 3)
        sizes = SOCIAL_SIZES if choice < 0.52 else display_sizes
        return sizes[rng.integers(len(sizes))]
    side, log_aspect = math.exp(rng.uniform(5.7, 7.5)), rng.normal(0.15, 0.6)
    return Size(round(side * math.exp(log_aspect / 2)), round(side / math.exp(log_aspect / 2)))


def sample_ad(size: Size, rng: np.random.Generator) -> AdRecord:
    """Return random content of any density, sometimes with a pinned element or a keep-out zone."""
    elements = sample_elements(rng.random() < _SALE_PROBABILITY, rng)
    zones: tuple[Fractions, ...] = ()
    if size == _STORY_SIZE:
        zones = SAFE_ZONES["reels" if rng.random() < 0.2 else "stories"]
    elif rng.random() < _ZONE_PROBABILITY:
        zones = (_sample_corner_box(size, 0.0, rng),)
    elif rng.random() < _PIN_PROBABILITY:
        roles = (Role.LOGO, Role.LOGO, Role.CTA, Role.BADGE, Role.PRICE)
        role, pin = roles[rng.integers(len(roles))], _sample_corner_box(size, 0.04, rng)
        elements = [e._replace(pin=pin) if e.role == role else e for e in elements]
    return AdRecord(size, tuple(elements), (), str(rng.choice(THEME_NAMES)), zones)


def sample_elements(is_sale: bool, rng: np.random.Generator) -> list[ElementRecord]:
    """Return at least one text. A sale ad has most roles."""
    roles = [role for role, values in _PROBABILITIES.items() if rng.random() < values[is_sale]]
    if Role.PRICE not in roles:
        roles = [role for role in roles if role is not Role.OLD_PRICE]
        roles += [Role.TITLE] * (Role.TITLE not in roles)
    roles += [Role.BODY] * (Role.BODY in roles and rng.random() < 0.15)
    price = math.exp(rng.normal(4.1, 1.3))
    price_format = _PRICE_FORMATS[rng.integers(len(_PRICE_FORMATS))]
    prices = {Role.PRICE: price, Role.OLD_PRICE: 1.4 * price}
    elements = []
    for role in roles:
        default_probability = 0.15 if role is Role.LOGO else 0.8
        is_optional = rng.random() < _OPTIONAL_PROBABILITIES.get(role, default_probability)
        if role in (Role.LOGO, Role.ORNAMENT):
            kind = Kind.LOGO if role is Role.LOGO else Kind.EMBELLISHMENT
            aspect = math.exp(rng.uniform(-0.3, 2.0))
            elements.append(ElementRecord(kind, role, is_optional=is_optional, image_aspect=aspect))
            continue
        text = price_format.format(prices[role]) if role in prices else _sample_text(role, rng)
        has_other_shape, has_own_alignment = rng.random(2) < (0.03, 0.04 * (role is Role.TITLE))
        elements.append(
            ElementRecord(
                Kind.TEXT,
                role,
                text,
                has_underlay=(role in (Role.CTA, Role.BADGE)) != bool(has_other_shape),
                is_optional=is_optional,
                align=str(rng.choice(["left", "center", "right"])) if has_own_alignment else None,
            )
        )
    return elements


def sample_words(character_count: float, rng: np.random.Generator) -> str:
    """Return at least one word, of about `character_count` characters in all."""
    words = [_WORDS[rng.integers(len(_WORDS))]]
    while sum(len(word) + 1 for word in words) < character_count - 2:
        words.append(_WORDS[rng.integers(len(_WORDS))])
    return " ".join(words)


def _sample_text(role: Role, rng: np.random.Generator) -> str:
    if role in _FIXED_TEXTS:
        return str(rng.choice(_FIXED_TEXTS[role]))
    median, deviation = _TEXT_LENGTHS[role]
    text = sample_words(median * math.exp(deviation * np.clip(rng.normal(), -2.5, 2.5)), rng)
    return text if role is Role.TITLE else text.capitalize()


def _sample_corner_box(size: Size, inset: float, rng: np.random.Generator) -> Fractions:
    side = math.sqrt(size.width * size.height)
    width, height = np.minimum(rng.uniform((0.15, 0.06), (0.3, 0.12)) * side / size, 0.4).tolist()
    x, y = rng.choice([0.0, 0.5, 1.0], p=[0.4, 0.2, 0.4]), rng.choice([0.0, 1.0])
    left, top = inset + x * (1 - 2 * inset - width), inset + y * (1 - 2 * inset - height)
    return float(left), float(top), width, height
