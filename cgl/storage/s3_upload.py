"""Uploads to S3, with a content type, and with retries for each part of a large file."""

import math
import mimetypes
from contextlib import suppress
from functools import cache
from pathlib import Path

from cgl.storage import s3
from cgl.storage.prefetch import map_with_prefetch

_MIN_PART_BYTES = 8 << 20
_MAX_PART_COUNT = 10_000
_MAX_CONCURRENT_PARTS = 8


@cache
def _load_media_types() -> dict[str, str]:
    """Python's own table, which unlike the system's is the same on every node."""
    return mimetypes.MimeTypes().types_map[True] | {
        ".gz": "application/gzip",
        ".jsonl": "application/x-ndjson",
        ".parquet": "application/vnd.apache.parquet",
        ".webp": "image/webp",
    }


def get_content_type(path: str) -> str:
    """Return the `Content-Type` for the extension of `path`. cgl writes all text as UTF-8."""
    media_type = _load_media_types().get(Path(path).suffix.lower(), "application/octet-stream")
    return f"{media_type}; charset=utf-8" if media_type.startswith("text/") else media_type


def put_object(path: str, content: bytes, **conditions: str) -> str:
    """Write `content` in one request, under `IfMatch` or `IfNoneMatch`. Return the new ETag."""
    return s3.call_operation(
        "put_object", path, Body=content, ContentType=get_content_type(path), **conditions
    )["ETag"]


def upload_file(path: str, local_path: Path) -> None:
    """Upload `local_path` to the S3 `path`.

    boto3's transfer manager is not used: it restarts the whole file when one part fails.
    """
    file_size = local_path.stat().st_size
    if file_size <= _MIN_PART_BYTES:
        put_object(path, local_path.read_bytes())
        return
    part_size = max(_MIN_PART_BYTES, math.ceil(file_size / _MAX_PART_COUNT))
    upload_id = s3.call_operation(
        "create_multipart_upload", path, ContentType=get_content_type(path)
    )["UploadId"]

    def upload_part(part_number: int) -> dict[str, str | int]:
        with local_path.open("rb") as file:
            file.seek((part_number - 1) * part_size)
            content = file.read(part_size)
        response = s3.call_operation(
            "upload_part", path, UploadId=upload_id, PartNumber=part_number, Body=content
        )
        return {"PartNumber": part_number, "ETag": response["ETag"]}

    try:
        part_numbers = range(1, math.ceil(file_size / part_size) + 1)
        parts = list(map_with_prefetch(upload_part, part_numbers, _MAX_CONCURRENT_PARTS))
        s3.call_operation(
            "complete_multipart_upload", path, UploadId=upload_id, MultipartUpload={"Parts": parts}
        )
    except BaseException:
        # The store bills for the parts of an incomplete upload.
        with suppress(OSError):
            s3.call_operation("abort_multipart_upload", path, UploadId=upload_id)
        raise
