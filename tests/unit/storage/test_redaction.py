import pytest

from cgl.storage.redaction import redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://me:secret@host/a.jpg?sig=secret#secret", "https://host/a.jpg"),
        ("HTTPS://host/a.jpg?secret", "HTTPS://host/a.jpg"),
        ("https://secret@host:8080/a.jpg", "https://host:8080/a.jpg"),
        ("https://me:sec@ret@host/a.jpg", "https://host/a.jpg"),
        ("https://me:sec/r?e#t@host/a.jpg", "https://host/a.jpg"),
        ("https://me:123/secret@host/a.jpg", "https://host/a.jpg"),
        ("https://me@shop.test:sec/ret@host/a.jpg", "https://host/a.jpg"),
        ("https://me:my secret@host/a.jpg", "https://host/a.jpg"),
        ("https://host/my photo.jpg?sig=secret&a=b", "https://host/my photo.jpg"),
        ("s3://key:sec/ret@bucket/a.jpg", "s3://bucket/a.jpg"),
        ("me:secret@host/a.jpg", "host/a.jpg"),
        ("/feeds/me:secret@host/a.jpg?sig=secret is missing", "/feeds/host/a.jpg is missing"),
        ("'http://a:b@host/a?c=d', http://host/b?e=f: 404", "'http://host/a', http://host/b: 404"),
    ],
)
def test_redact_removes_secrets(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "http://127.0.0.1:8000/a@2x.png",
        "https://host/a@2x.png",
        "s3://shop/summer 100%/café #1+2.jpg",
        "why? http://host:80 failed: write to help@shop.test",
    ],
)
def test_redact_preserves_text_without_secrets(text):
    assert redact(text) == text
