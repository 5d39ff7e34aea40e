"""Downloads of photos into memory and of feeds into files."""

import gzip
import os
import posixpath
import zlib
from collections.abc import Collection, Iterator
from email.message import Message
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from cgl.storage.http_client import CHUNK_BYTES, Request, Response, send_request
from cgl.storage.http_versions import get_response_version
from cgl.storage.redaction import redact

MAX_FEED_BYTES = 50_000_000_000
_FEED_TIMEOUT_SECONDS = 3600
# Shops often generate a feed on request, and send nothing until it is complete.
_FEED_READ_TIMEOUT_SECONDS = 120
_GZIP_MAGIC = b"\x1f\x8b"


class DownloadedFile(NamedTuple):
    """What identifies the format of a download.

    Attributes:
        content_type: The media type in lower case without parameters, or "" if none was sent.
        file_name: From `Content-Disposition`, else the last path segment of the final URL. It has
            no directory part, and may be "".
        charset: The `charset` parameter of `Content-Type`, if any.
    """

    content_type: str
    file_name: str
    charset: str | None


def download_url(
    url: str, allowed_hosts: Collection[str], max_bytes: int
) -> tuple[bytes | None, str]:
    """Return the content at `url`, or None if it exceeds `max_bytes`, and its version."""

    def read_response(response: Response) -> tuple[bytes | None, str]:
        content = response.read_body(max_bytes)
        return content, get_response_version(response, content or b"")

    return send_request(Request(url, allowed_hosts), read_response)


def download_to_file(
    url: str, allowed_hosts: Collection[str], path: str | os.PathLike[str]
) -> DownloadedFile:
    """Stream the content at `url` into a local file, in constant memory.

    Args:
        url: An HTTP(S) URL, optionally with a user name and password.
        allowed_hosts: `HOST` or `HOST:PORT` entries that may resolve to private addresses.
        path: The file to create or replace. It is removed if the download fails.

    Raises:
        OSError: If the URL is blocked, the request fails, or the body is truncated or exceeds
            MAX_FEED_BYTES. The message contains no password or signature.
    """
    output_path = Path(path)

    def save_response(response: Response) -> DownloadedFile:
        with output_path.open("w+b") as file:
            for chunk in _iter_feed_chunks(response):
                file.write(chunk)
                if max(file.tell(), response.raw.length_remaining or 0) > MAX_FEED_BYTES:
                    raise OSError(f"{redact(url)} has over {MAX_FEED_BYTES:,} bytes")
            file.seek(0)
            return _describe_download(response, is_gzip=file.read(2) == _GZIP_MAGIC)

    request = Request(
        url,
        allowed_hosts,
        timeout_seconds=_FEED_TIMEOUT_SECONDS,
        read_timeout_seconds=_FEED_READ_TIMEOUT_SECONDS,
    )
    try:
        return send_request(request, save_response)
    except BaseException:
        output_path.unlink(missing_ok=True)
        raise


def _iter_feed_chunks(response: Response) -> Iterator[bytes]:
    if response.raw.headers.get("Content-Encoding", "").lower() != "gzip":
        yield from response.iter_chunks()
        return
    # urllib3 accepts a gzip stream without its trailer, where GzipFile raises EOFError.
    response.raw.decode_content = False
    try:
        with gzip.GzipFile(fileobj=response.raw, mode="rb") as stream:
            while chunk := stream.read1(CHUNK_BYTES):
                response.check_deadline()
                yield chunk
    except (gzip.BadGzipFile, zlib.error) as error:
        raise EOFError from error


def _describe_download(response: Response, is_gzip: bool) -> DownloadedFile:
    headers = Message()
    for name, value in response.raw.headers.items():
        headers[name] = value
    file_name = headers.get_filename() or unquote(response.url.path or "")
    file_name = posixpath.basename(file_name.replace("\\", "/"))
    # A `.gz` file that is served with `Content-Encoding: gzip` has been decompressed.
    if file_name.lower().endswith(".gz") and not is_gzip:
        file_name = file_name[: -len(".gz")]
    content_type = headers.get_content_type() if "Content-Type" in headers else ""
    return DownloadedFile(content_type, file_name, headers.get_content_charset())
