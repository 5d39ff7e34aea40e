import pytest
import torch

from cgl.core.layout import CLASSES, EMPTY, LOGO, TEXT
from cgl.models.discriminator import Discriminator, encode_prediction, encode_targets
from cgl.models.generator import LayoutTargets, Prediction
from tests.support.networks import load_tiny_spec, make_generator_inputs


@pytest.fixture
def prediction():
    logits = torch.tensor([[[[0.0, 2, 0, 0, 1], [0, 0, 0, 0, 3]]]], requires_grad=True)
    return Prediction(logits, torch.full((1, 1, 2, 4), 0.5, requires_grad=True))


@pytest.fixture(scope="module")
def discriminator():
    spec = load_tiny_spec()
    torch.manual_seed(0)
    return Discriminator(spec.discriminator, spec.generator.input_size).eval()


@pytest.fixture(scope="module")
def score_inputs(discriminator):
    images, log_aspects, constraints, _ = make_generator_inputs(load_tiny_spec().generator)
    memory = discriminator.encoder(images, log_aspects)
    return memory, constraints, torch.rand(2, 3, 10, CLASSES + 4)


def test_encode_prediction_equals_the_encoding_of_its_argmax(prediction):
    boxes = torch.tensor([[[[0.5] * 4, [0.0] * 4]]])
    targets = LayoutTargets(torch.tensor([[[TEXT, EMPTY]]]), boxes)
    assert torch.equal(encode_prediction(prediction), encode_targets(targets))


def test_encode_prediction_passes_softmax_gradients(prediction):
    encoding = encode_prediction(prediction)
    (encoding[..., LOGO].sum() + encoding[..., CLASSES:].sum()).backward()
    probability = prediction.logits.softmax(-1)[0, 0, 0, LOGO].item()
    assert prediction.logits.grad[0, 0, 0, LOGO] == pytest.approx(probability * (1 - probability))
    assert prediction.boxes.grad[0, 0].tolist() == [[1] * 4, [0] * 4]


def test_score_layouts_ignores_slot_order(discriminator, score_inputs):
    memory, constraints, layouts = score_inputs
    scores = discriminator.score_layouts(memory, constraints, layouts.flip(2))
    assert torch.allclose(scores, discriminator.score_layouts(*score_inputs), atol=1e-5)


def test_score_layouts_depends_on_constraints(discriminator, score_inputs):
    memory, constraints, layouts = score_inputs
    scores = discriminator.score_layouts(memory, constraints + 1, layouts)
    assert not torch.allclose(scores, discriminator.score_layouts(*score_inputs), atol=1e-3)


def test_score_layouts_is_unbounded(discriminator, score_inputs, monkeypatch):
    expected = discriminator.score_layouts(*score_inputs) + 10
    monkeypatch.setattr(discriminator.head.bias, "data", discriminator.head.bias.data + 10)
    assert torch.allclose(discriminator.score_layouts(*score_inputs), expected)
