"""Losses, matching, the GAN step, the training loop and checkpoints."""
