"""The 64-bit digest that runs store for ids, fingerprints and photo versions."""

import hashlib


def compute_digest(*parts: str | None) -> int:
    """Return a signed 64-bit digest of `parts`. The algorithm is part of the stored format."""
    text = "\0".join([part or "" for part in parts])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def matches_version(current_version: str, stored_version: str | int) -> bool:
    """Compare with a stored version, or with the `compute_digest` of one."""
    return stored_version in (current_version, compute_digest(current_version))
