"""The networks. This package reads and writes no files.

Axes in shapes and name suffixes: B images, N layouts per image, S slots per layout, M image
tokens, D model width, F constraint features, H and W pixels, C channels.

Attribute names of modules are weight keys. Add a renamed one to `model_io/weight_keys.py`, and
keep the order of the attributes, by which checkpoints index the optimizer state.
"""
