import json

import numpy as np
import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from PIL import Image
from transformers import CLIPConfig, CLIPModel, CLIPTokenizer, SiglipConfig, SiglipModel

import cgl
from cgl.models.metric_networks import VGG, SubjectAttention, SubjectShift
from cgl.models.relevance import compute_siglip_relevance
from tests.support.helpers import disable_ray, make_canvas, read_rows
from tests.support.shop import serve_directory

LAYERS = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
VISION_CONFIG = LAYERS | {"image_size": 32, "patch_size": 16}
SIGLIP = "google/siglip-base-patch16-224"


@pytest.fixture(scope="module")
def tiny_clip(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clip")
    letters = [letter + end for letter in "abcdefghijklmnopqrstuvwxyz" for end in ("", "</w>")]
    vocabulary = {
        token: n for n, token in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])
    }
    (directory / "vocab.json").write_text(json.dumps(vocabulary))
    (directory / "merges.txt").write_text("#version: 0.2\n")
    CLIPTokenizer.from_pretrained(directory).save_pretrained(directory)
    text = LAYERS | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53, "pad_token_id": 53}
    torch.manual_seed(0)
    config = CLIPConfig(text_config=text, vision_config=VISION_CONFIG)
    CLIPModel(config).save_pretrained(directory)
    return str(directory)


def test_subject_shift_matches_a_computed_value():
    passes = []
    network = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
    network.register_forward_hook(lambda _, inputs, __: passes.append(len(inputs[0])))
    saliency = np.zeros((350, 240), np.float32)
    saliency[:175] = 0.5
    top, bottom = saliency > 0, saliency == 0
    shifts = SubjectShift(network)(make_canvas(saliency=saliency), [top, bottom])
    # Half the image goes from 128 * 0.5 to black, in ImageNet's units.
    expected = np.linalg.norm(0.5 * 64 / 255 / np.array([0.229, 0.224, 0.225]))
    assert shifts == pytest.approx([expected, 0], abs=1e-3) and sum(passes) == 3


def test_clip_relevance_matches_finite_differences(tiny_clip):
    """The vision tower is written out again here, and its gradients are taken without autograd."""
    attention = SubjectAttention.load_pretrained(tiny_clip, "cpu")
    pixels = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    clip = CLIPModel.from_pretrained(tiny_clip).double().requires_grad_(False)
    mean, std = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]
    image = torch.tensor((pixels / 255 - mean) / std).permute(2, 0, 1)[None]
    words = CLIPTokenizer.from_pretrained(tiny_clip)("mug", return_tensors="pt")["input_ids"]
    text, tower = clip.text_projection(clip.text_model(words).pooler_output[0]), clip.vision_model

    def forward(perturbations):
        tokens, maps = tower.pre_layrnorm(tower.embeddings(image))[0], []
        for layer, perturbation in zip(tower.encoder.layers, perturbations, strict=True):
            heads, normed = layer.self_attn, layer.layer_norm1(tokens)
            q, k, v = (
                p(normed).view(5, 2, 8).transpose(0, 1)
                for p in (heads.q_proj, heads.k_proj, heads.v_proj)
            )
            maps.append((q @ k.mT / 8**0.5).softmax(-1))
            tokens = tokens + heads.out_proj(
                ((maps[-1] + perturbation) @ v).transpose(0, 1).flatten(1)
            )
            tokens = tokens + layer.mlp(layer.layer_norm2(tokens))
        seen = clip.visual_projection(tower.post_layernorm(tokens[0]))
        return clip.logit_scale.exp() * torch.cosine_similarity(seen, text, 0), torch.stack(maps)

    base, maps = forward(torch.zeros(2, 2, 5, 5))
    steps = 1e-6 * torch.eye(100, dtype=torch.double).view(100, 2, 2, 5, 5)
    gradients = torch.stack([(forward(step)[0] - base) / 1e-6 for step in steps]).view_as(maps)
    first, second = np.eye(5) + (gradients * maps).clamp(min=0).mean(1).numpy()
    expected = (second @ first)[0, 1:].reshape(2, 2)
    assert expected.max() > 1e-3
    assert attention.compute_relevance(pixels, "mug") == pytest.approx(expected, rel=1e-3, abs=1e-6)
    canvas = make_canvas(size=(240, 350))
    [whole] = attention(canvas, [np.ones((350, 240), bool)], "mug")
    assert whole == pytest.approx(attention.compute_relevance(canvas.pixels, "mug").sum(), rel=0.01)


def test_siglip_relevance_matches_the_librarys_pooling_head(monkeypatch):
    """The expected value takes its gradient through the attention of the model's own forward."""
    torch.manual_seed(0)
    model = SiglipModel(SiglipConfig(text_config=LAYERS, vision_config=VISION_CONFIG)).eval()
    image, text, outputs = torch.randn(1, 3, 32, 32), torch.randn(16), []
    actual = compute_siglip_relevance(model, image, text)
    softmax = torch.nn.functional.softmax

    def record_softmax(*arguments, **options):
        outputs.append(softmax(*arguments, **options))
        return outputs[-1]

    monkeypatch.setattr(torch.nn.functional, "softmax", record_softmax)
    embedding = model.vision_model(image).pooler_output[0]
    logit = model.logit_scale.exp() * torch.cosine_similarity(embedding, text, 0)
    [gradient] = torch.autograd.grad(logit.sum(), outputs[-1])
    expected = (gradient * outputs[-1]).relu().mean(0)[0].detach()
    assert expected.max() > 1e-3
    torch.testing.assert_close(actual, expected)


@pytest.mark.skipif(
    not try_to_load_from_cache(SIGLIP, "model.safetensors"), reason="needs SigLIP downloaded"
)
def test_subject_attention_with_siglip_is_largest_over_the_named_product(catalog):
    photos = [Image.open(catalog / f"{name}.jpg").resize((240, 175)) for name in ("mug", "camera")]
    canvas, top = make_canvas(np.vstack(photos)), np.indices((350, 240))[0] < 175
    attention = SubjectAttention.load_pretrained(SIGLIP, "cpu")
    on_mug, on_camera = attention(canvas, [top, ~top], "Mugs")
    assert on_mug > 1.5 * on_camera
    on_mug, on_camera = attention(canvas, [top, ~top], "Cameras")
    assert on_camera > 1.5 * on_mug


def test_subject_attention_rejects_another_model_type(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(cgl.CglError, match="model_type is 'bert'"):
        SubjectAttention.load_pretrained(str(tmp_path), "cpu")


def test_measure_adds_attention_to_the_filtered_run_only(ad_run, tiny_clip, tmp_path, local_ray):
    cgl.filter_run(ad_run, tmp_path / "best", top=1)
    options = {"metric": "subject_attention", "clip_model": tiny_clip, "workers": 1}
    with pytest.raises(cgl.UsageError, match="needs --tag"):
        cgl.measure(tmp_path / "best", **options)
    assert cgl.measure(tmp_path / "best", tag="mug", **options).products == 6
    assert cgl.measure(tmp_path / "best", tag="mug", **options).products == 0
    assert (
        cgl.filter_run(tmp_path / "best", tmp_path / "half", where="subject_attention<p50").kept
        == 6
    )
    assert cgl.evaluate(ad_run)["subject_attention"] is None


def test_generate_measures_a_photo_that_it_has_fetched_once(catalog, tiny_clip, tmp_path):
    options = {"metric": "subject_attention", "clip_model": tiny_clip, "allow_host": "127.0.0.1"}
    with serve_directory(catalog) as server, disable_ray():
        (tmp_path / "feed.csv").write_text(f"id,image\n1,{server.url}/mug.jpg")
        cgl.generate(tmp_path / "feed.csv", tmp_path / "run", tag="mug", **options)
        assert server.responses == [("/mug.jpg", 200)]
        assert cgl.evaluate(tmp_path / "run")["subject_attention"] > 0
        with pytest.raises(cgl.UsageError, match="from other settings"):
            cgl.generate(tmp_path / "feed.csv", tmp_path / "run", tag="bag", **options)


@pytest.mark.skipif(
    not try_to_load_from_cache(f"timm/{VGG}", "model.safetensors"), reason="needs VGG16 downloaded"
)
def test_subject_shift_with_vgg16_is_largest_over_the_product(catalog, without_ray, tmp_path):
    cgl.generate(catalog / "camera.jpg", tmp_path, metric="subject_shift", candidates=2)
    clear = read_rows(tmp_path / "candidates")[0]["subject_shift"]
    (tmp_path / "brief.toml").write_text('[[element]]\nkind = "text"\nbox = [0.55, 0.4, 0.3, 0.35]')
    cgl.generate(
        catalog / "camera.jpg",
        tmp_path / "covered",
        metric="subject_shift",
        brief=tmp_path / "brief.toml",
    )
    assert read_rows(tmp_path / "covered/candidates")[0]["subject_shift"] > 5 * clear + 10
