"""Removal of passwords and signatures from URLs and from text that quotes them."""

import re

# Bounded repetition keeps the search linear in the length of the text.
_USER_INFO = re.compile(
    r"""
    # A password with a bare / ? or #, also in a URL without a scheme. HOST:PORT/a@2x.png is none.
      (?<![^/\s'"(=]) [^/\s:@'"(=]{0,256} : (?! // | \d+/[^\s@]{0,512}@[^\s/]{0,512}(?!\S) )
      \S{1,512} @
    # A password with spaces.
    | (?<=//) [^/\s:]{0,256} : (?!\d+[\s:,]) [^/\n]{0,512} @
    # A token without a password, or an email address as the user name.
    | (?<=//) [^/\s?\#]{1,2048} @
    """,
    re.VERBOSE,
)
_HTTP_URL = re.compile(r"""https?://\S*[^\s'",:;.)]""", re.IGNORECASE)
# A query also follows a path with spaces, and a URL that was mistaken for a file name.
_QUERY_PARAMETERS = re.compile(r"""[?&][^\s=?&]*=(?:\S*[^\s'",:;.)])?""")


def redact(text: str) -> str:
    """Return `text` without the user information, query and fragment of each URL in it.

    Args:
        text: A URL, valid or malformed, or a message that may quote some.
    """
    # One pass removes the user name of `name@example.com:pass/word@host`, the next its password.
    for _ in range(2):
        text = _USER_INFO.sub("", text)
    text = _HTTP_URL.sub(lambda url: re.split("[?#]", url[0], maxsplit=1)[0], text)
    return _QUERY_PARAMETERS.sub("", text)
