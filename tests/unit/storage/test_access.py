import pytest

from cgl.storage import Location
from cgl.storage.access import BlockedError, check_bucket_access, is_public_address


def test_is_public_address_rejects_special_ranges():
    private = "127.0.0.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1"
    private += " ::1 :: fe80::1 fd00::1 fec0::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert list(filter(is_public_address, private.split())) == []


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34"])
def test_is_public_address_accepts_global_addresses(address):
    assert is_public_address(address)


def test_check_bucket_access_rejects_only_whole_parent_segments():
    check_bucket_access(Location.parse("s3://shop/a..b/c...jpg"), ["*"])
    with pytest.raises(BlockedError, match="segment"):
        check_bucket_access(Location.parse("s3://shop/a/../c.jpg"), ["*"])
