import dataclasses
import gc
import weakref

import numpy as np
import pytest

from cgl.core.box import Box
from cgl.core.document import ColorLimit, PhotoLayer
from cgl.rendering import photo_layer
from cgl.rendering.photo_layer import render_photo_layer
from tests.support.documents import CUTOUT, PHOTO


def test_render_photo_layer_refines_a_matte_once_for_all_sizes(monkeypatch):
    calls, extract_cutout = [], photo_layer.extract_cutout
    monkeypatch.setattr(
        photo_layer, "extract_cutout", lambda *args: calls.append(1) or extract_cutout(*args)
    )
    photo = dataclasses.replace(PHOTO)
    for side in (100, 240):
        render_photo_layer(CUTOUT._replace(box=Box(0, 0, side, side)), photo)
    assert len(calls) == 1


def test_render_photo_layer_keeps_no_reference_to_the_photo():
    photo = dataclasses.replace(PHOTO)
    render_photo_layer(CUTOUT, photo)
    reference = weakref.ref(photo)
    del photo
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("mask", [None, CUTOUT.mask], ids=["photo", "cutout"])
def test_color_limits_do_not_affect_the_next_ad(mask):
    box = Box.from_size(PHOTO.size)
    layer = PhotoLayer(box, box, mask is not None, mask)
    expected = render_photo_layer(layer, PHOTO)[-1].pixels.copy()
    limited = layer._replace(color_limits=(ColorLimit(box, "#000000", "#101010"),))
    assert render_photo_layer(limited, PHOTO)[-1].pixels.max() == 16
    assert np.array_equal(render_photo_layer(layer, PHOTO)[-1].pixels, expected)


@pytest.mark.parametrize("layer", [CUTOUT, CUTOUT._replace(is_cutout=False)])
@pytest.mark.parametrize("left", [-10, 20])
def test_render_photo_layer_accepts_a_photo_beside_its_window(layer, left):
    layer = layer._replace(box=Box(left, 0, 10, 10), window=Box(0, 0, 20, 10))
    bitmap = render_photo_layer(layer, PHOTO)[-1]
    assert layer.window.contains(bitmap.box)
    assert bitmap.pixels.shape == (*bitmap.box.size.array_shape, 3)
