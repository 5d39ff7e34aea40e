"""The progress callback of long-running commands."""

from collections.abc import Callable

ProgressCallback = Callable[[int, int], None]
"""Called with the completed count and the total count."""


def noop(*_: object) -> None:
    """Ignore the arguments. This is the default callback."""
