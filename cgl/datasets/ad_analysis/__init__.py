"""Finds the elements of a finished ad: OCR lines, then text blocks, underlays and roles."""
