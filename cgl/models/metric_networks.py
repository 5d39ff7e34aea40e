"""The pretrained networks behind the model-based metrics, downloaded on first use."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import timm
import torch
from torch import Tensor, nn

from cgl.core.canvas import Canvas, Pixels
from cgl.core.size import Size
from cgl.errors import CglError
from cgl.imaging.resizing import resize_image
from cgl.models.relevance import compute_clip_relevance, compute_siglip_relevance
from cgl.models.saliency import IMAGENET_MEAN, IMAGENET_STD

VGG = "vgg16.tv_in1k"
_VGG_SIZE = Size(224, 224)
_CLIP_MEAN, _CLIP_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_SIGLIP_MEAN = _SIGLIP_STD = (0.5, 0.5, 0.5)
_BATCH_SIZE = 8
_TAG_CACHE_SIZE = 1024


def _build_input_batch(
    images: Sequence[np.ndarray], size: Size, mean: Sequence[float], std: Sequence[float]
) -> Tensor:
    batch = np.stack([resize_image(image.astype(np.float32), size) for image in images])
    return torch.from_numpy(((batch / 255 - mean) / std).astype(np.float32)).permute(0, 3, 1, 2)


class SubjectShift:
    """The distance between a classifier's logits for the subject with and without a layout."""

    def __init__(self, network: nn.Module, device: str = "cpu") -> None:
        self._network = network.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device = device

    @classmethod
    def load_pretrained(cls, device: str) -> "SubjectShift":
        try:
            return cls(timm.create_model(VGG, pretrained=True), device)
        except OSError as error:
            raise CglError(f"cannot download timm/{VGG} for subject_shift: {error}") from error

    @torch.inference_mode()
    def __call__(self, canvas: Canvas, masks: Sequence[np.ndarray]) -> np.ndarray:
        """Return one distance per boolean mask [H, W]. The unmasked image is classified once."""
        subject = canvas.pixels * canvas.saliency[..., None]
        images = [subject, *(subject * ~mask[..., None] for mask in masks)]
        inputs = _build_input_batch(images, _VGG_SIZE, IMAGENET_MEAN, IMAGENET_STD).to(self._device)
        logits = torch.cat([self._network(batch) for batch in inputs.split(_BATCH_SIZE)])
        return np.asarray((logits[1:] - logits[0]).norm(dim=1).cpu())


class SubjectAttention:
    """The sum, under a layout, of an image-text model's relevance map for the product's name.

    Args:
        model: A `CLIPModel` or a `SiglipModel` of the transformers library.
    """

    def __init__(self, model: Any, tokenizer: Any, device: str = "cpu") -> None:
        self._model = model.eval().requires_grad_(False).to(device)
        self._tokenizer, self._device = tokenizer, device
        self._is_siglip = model.config.model_type == "siglip"
        # A catalog has few categories, so the text tower rarely runs.
        self._get_text_embedding = lru_cache(_TAG_CACHE_SIZE)(self._embed_text)

    @classmethod
    def load_pretrained(cls, name: str, device: str) -> "SubjectAttention":
        try:
            from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedTokenizerFast
        except ImportError as error:
            raise CglError("subject_attention needs the extra: pip install '.[clip]'") from error
        # For SigLIP, AutoTokenizer needs SentencePiece, although tokenizer.json is sufficient.
        tokenizer_classes = {"clip": AutoTokenizer, "siglip": PreTrainedTokenizerFast}
        try:
            model_type = AutoConfig.from_pretrained(name, trust_remote_code=False).model_type
            if model_type not in tokenizer_classes:
                raise ValueError(f"its model_type is {model_type!r}, not 'clip' or 'siglip'")
            model = AutoModel.from_pretrained(
                name, attn_implementation="eager", use_safetensors=True, dtype=torch.float32
            )
            return cls(model, tokenizer_classes[model_type].from_pretrained(name), device)
        except (OSError, ValueError) as error:
            raise CglError(f"cannot load {name} for subject_attention: {error}") from error

    def __call__(self, canvas: Canvas, masks: Sequence[np.ndarray], tag: str) -> np.ndarray:
        """Return one sum per boolean mask [H, W]."""
        patches, size = self.compute_relevance(canvas.pixels, tag), Size.from_array(canvas.pixels)
        # Each patch's relevance is spread over its pixels, so the total does not depend on size.
        density = cv2.resize(patches, size) * patches.size / (size.width * size.height)
        return np.array([density[mask].sum() for mask in masks])

    def compute_relevance(self, pixels: Pixels, tag: str) -> np.ndarray:
        """Return the relevance [rows, columns] to `tag` of the patches of `pixels` [H, W, 3]."""
        config = self._model.config.vision_config
        mean, std = (_SIGLIP_MEAN, _SIGLIP_STD) if self._is_siglip else (_CLIP_MEAN, _CLIP_STD)
        # Stretched, as in SigLIP's training. CLIP's center crop would omit the canvas's two ends.
        image = _build_input_batch([pixels], Size(config.image_size, config.image_size), mean, std)
        compute = compute_siglip_relevance if self._is_siglip else compute_clip_relevance
        relevance = compute(self._model, image.to(self._device), self._get_text_embedding(tag))
        return np.asarray(relevance.cpu()).reshape(config.image_size // config.patch_size, -1)

    def _embed_text(self, tag: str) -> Tensor:
        tokens = self._tokenizer(
            tag,
            # SigLIP reads its embedding from the last position, and was trained with padding.
            padding="max_length" if self._is_siglip else False,
            truncation=True,
            max_length=self._model.config.text_config.max_position_embeddings,
            return_tensors="pt",
        )
        output = self._model.get_text_features(tokens["input_ids"].to(self._device))
        return output.pooler_output[0]
