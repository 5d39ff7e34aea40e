"""The version of the code that turns a photo, a brief and a model into candidates."""

LAYOUT_ALGORITHM_VERSION = 3
"""Increment it with any change that gives other candidates for the same inputs.

`generate` stores it in `run.json`, and regenerates a run that has another version.
"""
