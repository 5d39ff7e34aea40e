"""Builders and command runners that many tests share."""

import io
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow.parquet as pq

from cgl.core.box import Box
from cgl.core.canvas import Canvas
from cgl.core.layout import Element, Kind
from cgl.core.size import Size

ROOT = Path(__file__).parents[2]
TINY = {
    "backbone": "mobilenetv3_small_050",
    "pretrained": False,
    "fusion_width": 8,
    "width": 32,
    "heads": 2,
    "feed_forward": 64,
    "decoder_layers": 2,
}
TINY_TRAINING = {
    "batch_size": 4,
    "generator": TINY | {"input_size": "64x64", "latent": 4},
    "discriminator": TINY,
    "content": {
        "width": 16,
        "heads": 2,
        "feed_forward": 16,
        "size_layers": 1,
        "position_layers": 2,
    },
}


def make_element(kind, left, top, width, height):
    return Element(Kind(kind), left, top, width, height)


def make_canvas(pixels=None, saliency=None, size=(240, 350)):
    size = Size(*size)
    shape = size.working_size[::-1]
    pixels = np.full((*shape, 3), 128, np.uint8) if pixels is None else pixels
    saliency = np.zeros(shape, np.float32) if saliency is None else saliency
    return Canvas(size, Box(0, 0, *size), pixels, saliency)


def encode_image(image, image_format="PNG", **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def create_accelerated_cpu_runner(stored_network, precision="auto"):
    """Return the GPU runner on the CPU device, which uses no CUDA graph or stream."""
    import torch

    from cgl.model_io.accelerated import AcceleratedRunner
    from cgl.model_io.export import load_inference_network

    return AcceleratedRunner(
        load_inference_network(stored_network), torch.device("cpu"), precision, 4
    )


def disable_ray():
    """In this context `generate` uses threads, which saves a test of other behavior 10 s."""
    return mock.patch("cgl.distributed.generation_job.GenerationJob._needs_ray", return_value=False)


def read_rows(directory):
    return pq.read_table(directory).to_pylist()


def run_cgl(*arguments, prefix=(), **options):
    command = [*prefix, sys.executable, "-m", "cgl", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=400, **options)
    # pytest's `filterwarnings` does not reach a child process.
    assert not re.search(r"/cgl/[\w/]+\.py:\d+: \w*Warning", result.stderr), result.stderr
    return result
