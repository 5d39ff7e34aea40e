"""Training data: annotation readers, domain alignment, inpainting and synthetic posters."""
