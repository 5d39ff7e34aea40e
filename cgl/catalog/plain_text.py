"""Converts a cell, which shops export as it stands in their pages, to plain text."""

import html
import re

# How databases and data frames export a blank cell.
NULL_VALUES = frozenset({"NULL", "null", "nan", "NaN", "\\N"})
_SPREADSHEET_ERRORS = frozenset(
    {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#ERROR!", "#SPILL!"}
    | {"#NV", "#BEZUG!", "#WERT!", "#N/D", "#N/B", "#VALEUR!", "#¡REF!", "#¡VALOR!"}
)
_BLANK_VALUES = NULL_VALUES | _SPREADSHEET_ERRORS
# Only HTML's own element names are tags, so that "Size <M>" and "1 < 2 > 0" stay as they are.
_BLOCK_NAMES = (
    "address|article|aside|blockquote|body|br|caption|center|d[dlt]|details|div|figcaption|figure|"
    "footer|h[1-6]|head|header|hr|html|li|main|nav|[ou]l|p|pre|section|summary|table|t[dhr]|"
    "tbody|tfoot|thead"
)
_INLINE_NAMES = (
    r"a|abbr|b|bd[io]|big|button|cite|code|col|colgroup|del|em|font|i|iframe|img|ins|kbd|label|"
    r"link|mark|meta|nobr|picture|small|source|span|strike|strong|su[bp]|time|tt|u|video|wbr|o:p"
)
_ATTRIBUTES = r"(?:\s[^<>]*)?/?>"
_INVISIBLE_MARKUP = re.compile(
    rf"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1\s*>|\Z)|<!\[CDATA\[|\]\]>"
    rf"|</?(?:{_INLINE_NAMES}){_ATTRIBUTES}"
    # An unclosed <S> is a clothing size.
    rf"|<[sq]>(?=[^<>]*</[sq]>)|</[sq]>",
    re.IGNORECASE | re.DOTALL,
)
_BLOCK_TAGS = re.compile(rf" ?(?:</?(?:{_BLOCK_NAMES}){_ATTRIBUTES}\s*)+", re.IGNORECASE)
# html.unescape alone would also decode "&not" in "Tie&nothing".
_ENTITY = re.compile(r"&#?\w{1,32};")
_FORMULA_ESCAPES = ("'=", "'+", "'@", "'-")
# XML feeds often escape text that is already HTML.
_MAX_ESCAPE_DEPTH = 2


def convert_to_plain_text(cell: str) -> str:
    """Return `cell` without HTML tags, entities or a formula escape.

    A placeholder for a missing value, such as NULL or #N/A, becomes an empty string.
    """
    if "<" in cell or "&" in cell:
        for _ in range(_MAX_ESCAPE_DEPTH):
            cell = _BLOCK_TAGS.sub(" ", _INVISIBLE_MARKUP.sub("", cell))
            cell = _ENTITY.sub(lambda match: html.unescape(match[0]), cell).strip()
    if cell.startswith(_FORMULA_ESCAPES):
        return cell[1:]
    return "" if cell in _BLANK_VALUES else cell
