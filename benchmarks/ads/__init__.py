"""Framing without a brief, and complete ads from a sale brief."""
