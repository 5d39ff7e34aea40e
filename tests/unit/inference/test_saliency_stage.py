import math

import numpy as np
import pytest
import torch

from cgl.core.size import Size
from cgl.imaging.decoding import Photo
from cgl.inference.saliency_stage import SaliencyStage, estimate_uncertainty
from cgl.model_io import accelerated
from cgl.model_io.model_store import SALIENCY, SALIENCY_REFINER, SaliencyCascade, StoredNetwork
from tests.support.networks import CPU


def test_estimate_uncertainty_is_the_expected_error_fraction():
    logit = math.log(9)
    logits = np.array([[[0, 0]], [[logit, -logit]], [[0, -900]]], np.float32)
    assert estimate_uncertainty(logits) == pytest.approx([0.5, 0.1, 0.25])


def test_saliency_stage_refines_only_uncertain_photos():
    refined_values = []

    def run_primary(batch):
        return [batch[:, ::2, ::2, 0].astype(np.float32)]

    def run_refiner(batch):
        refined_values.extend(batch[:, 0, 0, 0])
        return [np.full((len(batch), 16, 16), -1, np.float32)]

    runners = {SALIENCY: run_primary, SALIENCY_REFINER: run_refiner}
    cascade = SaliencyCascade(*(StoredNetwork(name, {"side": 32}, b"weights") for name in runners))
    stage = SaliencyStage(cascade, lambda stored: runners[stored.name])
    maps = stage([Photo(Size(32, 32), np.full((32, 32, 3), v, np.uint8)) for v in (20, 2, 9)])
    assert refined_values == [2]
    assert [saliency.mean() for saliency in maps] == pytest.approx([1, 0.5, 1])


def test_saliency_stage_uploads_a_batch_once_for_both_networks(monkeypatch):
    class LogitNetwork(torch.nn.Module):
        def __init__(self, scale):
            super().__init__()
            self.scale = scale

        def forward(self, batch):
            return self.scale * batch[:, ::2, ::2, 0].float()

    def create_runner(stored):
        network = LogitNetwork(1 if stored.name == SALIENCY else -0.5)
        return accelerated.AcceleratedRunner(network, CPU, "fp32", 2)

    def record_upload(arrays, device):
        uploads.append(len(arrays[0]))
        return copy_to_device(arrays, device)

    uploads, copy_to_device = [], accelerated.copy_to_device
    monkeypatch.setattr(accelerated, "copy_to_device", record_upload)
    names = (SALIENCY, SALIENCY_REFINER)
    cascade = SaliencyCascade(*(StoredNetwork(name, {"side": 32}, b"weights") for name in names))
    photos = [Photo(Size(32, 32), np.full((32, 32, 3), v, np.uint8)) for v in (20, 2, 9)]
    maps = SaliencyStage(cascade, create_runner)(photos)
    assert [saliency.mean() for saliency in maps] == pytest.approx([1, 0.5, 1])
    assert uploads == [3]
