"""From sources and feed dialects to products."""
