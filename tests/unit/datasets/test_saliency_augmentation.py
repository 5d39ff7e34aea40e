import numpy as np

from cgl.datasets.saliency_augmentation import augment_product
from cgl.datasets.saliency_data import MaskedPhoto

WHITE = (255, 255, 255)


def test_augment_product_sometimes_uses_a_product_surface_as_backdrop():
    mask = np.pad(np.full((20, 20), 255, np.uint8), 40)
    red = np.where(mask[..., None], (250, 0, 0), WHITE).astype(np.uint8)
    products, rng = [MaskedPhoto(red, mask)], np.random.default_rng(0)
    scene = MaskedPhoto(np.zeros_like(red), mask)
    views = [augment_product(products, scene, 32, rng) for _ in range(200)]
    backdrops = [view.pixels[view.mask == 0] for view in views if (view.mask == 0).any()]
    is_red = [(backdrop[:, 0] > 2.5 * backdrop[:, 1:].max(axis=1)).all() for backdrop in backdrops]
    assert 0.03 < np.mean(is_red) < 0.2
