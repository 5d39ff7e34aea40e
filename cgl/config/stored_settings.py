"""Comparing the settings that a job stored with those of the call that resumes it."""

from collections.abc import Iterator, Mapping
from typing import Any

from cgl.errors import UsageError
from cgl.storage import Location


def check_settings_match(
    directory: Location, stored: Mapping[str, Any], current: Mapping[str, Any], remedy: str
) -> None:
    """Raise UsageError that names every difference, including a key that one side lacks.

    Args:
        directory: The output directory, for the message.
        stored: Its settings. The caller first migrates keys that a release has added or renamed.
        current: The settings of this call.
        remedy: What the user can do, for the message.
    """
    if changes := "; ".join(_diff_settings(stored, current, prefix="")):
        raise UsageError(f"{directory} was made with other settings ({changes}); {remedy}")


def _diff_settings(
    stored: Mapping[str, Any], current: Mapping[str, Any], prefix: str
) -> Iterator[str]:
    for key in sorted(stored.keys() | current.keys()):
        old, new = stored.get(key, "absent"), current.get(key, "absent")
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from _diff_settings(old, new, f"{prefix}{key}.")
        elif (key in stored) != (key in current) or _strip_slash(old) != _strip_slash(new):
            yield f"{prefix}{key} was {old}, now {new}"


def _strip_slash(value: Any) -> Any:
    """`masks/` and `masks` are the same directory."""
    return value.rstrip("/") if isinstance(value, str) else value
