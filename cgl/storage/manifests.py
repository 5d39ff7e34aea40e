"""Manifests: the versioned JSON files that describe a stored directory."""

import json
from typing import Any

from cgl.errors import CglError
from cgl.storage.location import Location


def read_manifest(file: Location, description: str, max_version: int) -> dict[str, Any]:
    """Read a manifest and check its `format_version`.

    Args:
        file: The manifest.
        description: What its directory should be, for error messages, such as "a model".
        max_version: The newest format version that this release reads.

    Raises:
        CglError: If the manifest is missing, corrupt or newer than `max_version`.
    """
    if not file.is_file():
        if not file.parent.exists():
            raise CglError(f"{file.parent} does not exist")
        raise CglError(f"{file.parent} is not {description}: it has no {file.name}")
    try:
        manifest: dict[str, Any] = json.loads(file.read_bytes())
        version = int(manifest["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise CglError(f"{file} is damaged, or was not written by cgl: {error!r}") from error
    if version > max_version:
        raise CglError(f"{file} has format version {version}; upgrade cgl to read it")
    return manifest
