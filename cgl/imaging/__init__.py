"""Image decoding, encoding, resizing and color."""
