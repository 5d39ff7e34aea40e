"""Recognizes a brand's wordmark, which in a single ad looks like any other short text."""

from collections import Counter
from collections.abc import Mapping

from cgl.core.content import Role
from cgl.core.size import Size
from cgl.datasets.ad_analysis.analyzer import AdText, AnalyzedAd
from cgl.datasets.ad_analysis.text_patterns import PROMOTION, count_words

_MIN_AD_COUNT = 3
_MIN_AD_FRACTION = 0.4
_MAX_WORD_COUNT = 3
_EDGE_FRACTION = 0.25


def mark_logos(ads: Mapping[str, AnalyzedAd]) -> dict[str, AnalyzedAd]:
    """Give `Role.LOGO` to a name that recurs near the top or bottom edge of many of `ads`."""
    counts = Counter(
        key
        for ad in ads.values()
        for key in {_get_key(text) for text in ad.texts if _may_be_logo(text, ad.size)}
    )
    min_count = max(_MIN_AD_COUNT, _MIN_AD_FRACTION * len(ads))

    def mark_text(text: AdText) -> AdText:
        is_logo = text.role is not Role.TITLE and counts[_get_key(text)] >= min_count
        return text._replace(role=Role.LOGO) if is_logo else text

    return {name: ad._replace(texts=list(map(mark_text, ad.texts))) for name, ad in ads.items()}


def _get_key(text: AdText) -> str:
    return "".join(filter(str.isalnum, text.text.casefold()))


def _may_be_logo(text: AdText, size: Size) -> bool:
    y = text.box.center[1] / size.height
    return (
        text.role in (Role.KICKER, Role.BODY)
        and min(y, 1 - y) < _EDGE_FRACTION
        and count_words(text.text) <= _MAX_WORD_COUNT
        and not PROMOTION.search(text.text)
    )
