from PIL import Image

from cgl.imaging.decoding import load_photo
from cgl.imaging.photo_loading import PhotoRequest, load_photos
from cgl.storage.fetching import Fetcher


def test_load_photos_returns_a_result_for_each_request_in_order(tmp_path):
    for color in ("red", "blue"):
        Image.new("RGB", (64, 64), color).save(tmp_path / f"{color}.png")
    (tmp_path / "text.png").write_text("text")
    red_hash = load_photo(tmp_path / "red.png").perceptual_hash
    requests = [
        PhotoRequest(str(tmp_path / f"{name}.png"), red_hash, min_pixels=32 * 32)
        for name in ("blue", "absent", "text", "red")
    ]
    *errors, loaded = load_photos(Fetcher(), requests)
    assert [error.reason for error in errors] == ["changed", "missing", "not_an_image"]
    assert loaded.photo.pixels.shape == (32, 32, 3)
