"""The hosts and buckets that a third party's feed may refer to."""

import ipaddress
import re
from collections.abc import Collection

from cgl.storage.location import Location

ANY_BUCKET = "*"
BUCKET_NAME_PATTERN = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
_IPV4_EMBEDDING_NETWORKS = (ipaddress.ip_network("64:ff9b::/96"), ipaddress.ip_network("::/96"))


class BlockedError(OSError):
    """A URI refers to a host or bucket that the user has not allowed."""


def is_public_address(address: str) -> bool:
    """Return whether an IPv4 or IPv6 `address` is a globally routed unicast address."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local:
            return False
        # These forms are routed to the IPv4 address that they embed.
        is_embedding = any(ip in network for network in _IPV4_EMBEDDING_NETWORKS)
        embedded = ipaddress.IPv4Address(ip.packed[-4:]) if is_embedding else None
        ip = ip.ipv4_mapped or ip.sixtofour or embedded or ip
    return ip.is_global and not ip.is_multicast


def check_bucket_access(location: Location, allowed_buckets: Collection[str]) -> None:
    """Raise BlockedError unless the S3 `location` is in one of `allowed_buckets`.

    Names are compared exactly, since some stores distinguish them by letter case.
    """
    bucket = location.bucket
    if not BUCKET_NAME_PATTERN.fullmatch(bucket):
        raise BlockedError("the s3:// URI has no valid bucket name")
    # A store or proxy that normalizes paths would resolve `..` into another bucket.
    if ".." in re.split(r"[/\\]", location.path):
        raise BlockedError(f"{location} has a `..` segment")
    if bucket not in allowed_buckets and ANY_BUCKET not in allowed_buckets:
        raise BlockedError(
            f"bucket {bucket} is not the feed's own bucket; --allow-bucket {bucket} permits it"
        )
