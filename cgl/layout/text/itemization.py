"""Splits a line into runs of one font, one script and one bidirectional embedding level."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import regex

from cgl.layout.text.fallback import select_font, split_clusters
from cgl.layout.text.font import Font
from cgl.layout.text.style import Direction, LineStyle

_NOT_LATIN = regex.compile(r"[^\p{Latin}\p{Common}]|[\p{bc=R}\p{bc=AL}\p{Emoji_Presentation}]")
_RTL_CHARACTER = regex.compile(r"[\p{bc=R}\p{bc=AL}\p{bc=AN}]")
_LEVEL = regex.compile(r"\d+")
_NEUTRAL_SCRIPTS = ("Zyyy", "Zinh", "Zzzz")


class Run(NamedTuple):
    """The characters `start:end` of a line. An odd `level` is right-to-left."""

    start: int
    end: int
    font: Font
    script: str
    level: int


def itemize_line(text: str, style: LineStyle) -> list[Run]:
    """Return the runs of `text` in logical order."""
    primary = style.fonts[0]
    has_one_font = len(style.fonts) == 1 or primary.characters.issuperset(text)
    if has_one_font and style.direction == "ltr" and not _NOT_LATIN.search(text):
        return [Run(0, len(text), primary, "Latn", 0)] if text else []

    from fontTools.unicodedata import script as get_script

    levels = _get_embedding_levels(text, style.direction)
    scripts = [get_script(character) for character in text]
    script = next((name for name in scripts if name not in _NEUTRAL_SCRIPTS), "Latn")
    runs: list[Run] = []
    start = 0
    for cluster in split_clusters(text):
        script = script if scripts[start] in _NEUTRAL_SCRIPTS else scripts[start]
        end = start + len(cluster)
        run = Run(start, end, _select_line_font(cluster, style.fonts), script, levels[start])
        if runs and runs[-1][2:] == run[2:]:
            runs[-1] = runs[-1]._replace(end=end)
        else:
            runs.append(run)
        start = end
    return runs


def reorder_runs(runs: list[Run]) -> list[Run]:
    """Return `runs` from left to right, by rule L2 of the Unicode bidirectional algorithm."""
    for level in range(max((run.level for run in runs), default=0), 0, -1):
        reordered: list[Run] = []
        for is_reversed, group in itertools.groupby(runs, key=lambda run: run.level >= level):
            reordered += list(group)[:: -1 if is_reversed else 1]
        runs = reordered
    return runs


@lru_cache(maxsize=4096)
def _select_line_font(cluster: str, fonts: tuple[Font, ...]) -> Font:
    return select_font(cluster, fonts) or fonts[0]


def _get_embedding_levels(text: str, direction: Direction) -> list[int]:
    if direction == "ltr" and not _RTL_CHARACTER.search(text):
        return [0] * len(text)

    from bidi import get_display

    # python-bidi exposes levels only in this report, with one level for each UTF-8 byte.
    report = str(get_display(text, base_dir="R" if direction == "rtl" else "L", debug=True))
    byte_levels = _LEVEL.findall(report.rpartition("levels: [")[2].partition("]")[0])
    offsets = itertools.accumulate((len(character.encode()) for character in text[:-1]), initial=0)
    return [int(byte_levels[offset]) for offset in offsets] if text else []
