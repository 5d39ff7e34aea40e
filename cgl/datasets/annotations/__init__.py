"""Readers for annotated posters, in the formats that users have."""
