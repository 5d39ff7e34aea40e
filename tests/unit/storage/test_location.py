import pytest

from cgl.errors import UsageError
from cgl.storage import Location


@pytest.mark.parametrize(
    "uri",
    [
        "https://user:hunter2@shop.test/feed.csv?key=hunter2",
        "ftp://user:hunter2@shop.test/feed.csv",
        "gs://bucket/feed.csv?signature=hunter2",
        "s3://key:hunter2/x@bucket/feed.csv",
        "s3://bucket/feed.csv?X-Amz-Credential=hunter2&X-Amz-Signature=hunter2",
    ],
)
def test_parse_rejects_uris_without_quoting_secrets(uri):
    with pytest.raises(UsageError, match=r"/feed\.csv") as raised:
        Location.parse(uri)
    assert "hunter2" not in str(raised.value)


def test_parse_keeps_special_characters_in_keys():
    assert Location.parse("s3://shop/a:b@2x ?#%20.jpg/").path == "shop/a:b@2x ?#%20.jpg"


def test_open_atomic_preserves_the_file_after_a_failure(tmp_path):
    file = Location.parse(tmp_path / "ads.csv")
    file.write_bytes(b"old")
    with pytest.raises(KeyError), file.open_atomic() as temp_path:
        temp_path.write_bytes(b"new")
        raise KeyError
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"ads.csv": b"old"}


def test_list_files_stops_at_symlink_cycles(tmp_path):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "cycle").symlink_to(tmp_path)
    assert Location.parse(tmp_path).list_files() == [Location.parse(tmp_path / "a.jpg")]
