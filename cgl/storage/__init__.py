"""File access: local paths, S3 and HTTP."""

from cgl.storage.location import ListedFile, Location, PathLike

__all__ = ["ListedFile", "Location", "PathLike"]
