"""The architecture options of the networks in a model directory."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from cgl.config.base import Spec
from cgl.config.options import Fraction, Option, SizeOption, declare_option, override_default
from cgl.core.size import Size

TransformerWidth = Annotated[int, Field(gt=0, multiple_of=4)]


class NetworkSpec(Spec):
    """A backbone followed by a transformer. The defaults are the starter's discriminator."""

    backbone: Option[Annotated[str, Field(pattern=r"^[\w.]+$")]] = declare_option(
        "The timm name of the image backbone.", default="mobilenetv3_small_100.lamb_in1k"
    )
    pretrained: Option[bool] = declare_option(
        "Download the backbone's pretrained weights when training from scratch.", default=True
    )
    multi_scale: Option[bool] = declare_option(
        "Fuse the backbone's last two feature maps, instead of using only the last.", default=True
    )
    aspect_embedding: Option[bool] = declare_option(
        "Add the canvas's aspect ratio to the image features.", default=True, omit_default=True
    )
    pre_norm: Option[bool] = declare_option(
        "Normalize the input of each transformer block, instead of its output.",
        default=True,
        omit_default=True,
    )
    fusion_width: Option[PositiveInt] = declare_option(
        "The number of channels per feature map in the fusion.", default=32
    )
    width: Option[TransformerWidth] = declare_option(
        "The transformer's embedding size, a multiple of 4 and of heads.", default=64
    )
    heads: Option[PositiveInt] = declare_option("The number of attention heads.", default=2)
    feed_forward: Option[PositiveInt] = declare_option(
        "The hidden size of the transformer's feed-forward blocks.", default=128
    )
    encoder_layers: Option[NonNegativeInt] = declare_option(
        "The number of transformer layers over the image features.", default=1
    )
    decoder_layers: Option[PositiveInt] = declare_option(
        "The number of transformer layers over the layout's slots.", default=2
    )
    dropout: Option[Fraction] = declare_option("The transformer's dropout rate.", default=0.0)

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        _check_heads_divide_width(self.heads, self.width)
        return self


class GeneratorSpec(NetworkSpec):
    """The defaults are the starter's."""

    input_size: SizeOption = declare_option(
        "The size in pixels to which a canvas is resized for the networks.", default=Size(128, 128)
    )
    channels: Option[Literal["both", "image", "saliency"]] = declare_option(
        "Whether the networks see the image, its saliency map or both.", default="both"
    )
    fusion_width: Option[PositiveInt] = override_default(NetworkSpec, "fusion_width", 48)
    width: Option[TransformerWidth] = override_default(NetworkSpec, "width", 128)
    heads: Option[PositiveInt] = override_default(NetworkSpec, "heads", 4)
    feed_forward: Option[PositiveInt] = override_default(NetworkSpec, "feed_forward", 256)
    decoder_layers: Option[PositiveInt] = override_default(NetworkSpec, "decoder_layers", 3)
    slots: Option[Annotated[int, Field(ge=4, le=64)]] = declare_option(
        "The maximum number of elements in a layout.", default=10
    )
    latent: Option[NonNegativeInt] = declare_option(
        "The size of the latent vector. With 0, a photo has one layout, as in the paper.",
        default=16,
    )
    box_feedback: Option[bool] = declare_option(
        "Give each decoder layer the previous layer's boxes and the image content under them.",
        default=True,
    )

    @property
    def noise_width(self) -> int:
        """ONNX rejects an empty input, so a generator without a latent ignores one value."""
        return max(1, self.latent)


class ContentSpec(Spec):
    """The content generator, which lays out a brief's elements. The defaults are the starter's."""

    width: Option[TransformerWidth] = override_default(NetworkSpec, "width", 128)
    heads: Option[PositiveInt] = override_default(NetworkSpec, "heads", 4)
    feed_forward: Option[PositiveInt] = override_default(NetworkSpec, "feed_forward", 192)
    dropout: Option[Fraction] = override_default(NetworkSpec, "dropout", 0.0)
    size_layers: Option[PositiveInt] = declare_option(
        "The number of transformer layers that decide line breaks and sizes.", default=2
    )
    position_layers: Option[Annotated[int, Field(ge=2)]] = declare_option(
        "The number of transformer layers that decide positions.", default=3
    )

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        _check_heads_divide_width(self.heads, self.width)
        return self


def _check_heads_divide_width(heads: int, width: int) -> None:
    if width % heads:
        raise ValueError(f"{heads} heads do not divide the width {width}")


class CustomSaliencySpec(Spec):
    """A user's ONNX saliency network: [1, 3, H, W] floats in, one map out."""

    onnx: Option[str] = declare_option("The name of the ONNX file.", default=...)
    input_size: SizeOption = declare_option("The network's input size in pixels.", default=...)
    mean: Option[tuple[float, float, float]] = declare_option(
        "Subtracted from each channel, whose values are in 0..1.", default=(0.0, 0.0, 0.0)
    )
    std: Option[tuple[PositiveFloat, PositiveFloat, PositiveFloat]] = declare_option(
        "Divides each channel after mean is subtracted.", default=(1.0, 1.0, 1.0)
    )
    channels: Option[Literal["rgb", "bgr"]] = declare_option(
        "The channel order of the input.", default="rgb"
    )
    output: Option[Literal["probabilities", "logits"]] = declare_option(
        "What the network's first output holds.", default="probabilities"
    )
