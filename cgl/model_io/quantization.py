"""8-bit weights: half the file size, and for linear layers about twice the speed on a CPU."""

import torch
from torch import Tensor, nn

# Without VNNI, a CPU adds pairs of products in 16 bits, which larger weights would overflow.
_MAX_QUANTIZED_WEIGHT = 63
_SCALE_SUFFIX = "_scale"


class _ExportedLinear(nn.Module):
    """Replaces a linear layer during ONNX export. Its operators are symbolic only."""

    weight: Tensor
    weight_scale: Tensor

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        matrix = linear.weight.detach().T
        scale = matrix.abs().amax(0).clamp_min(1e-12) / _MAX_QUANTIZED_WEIGHT
        self.register_buffer("weight", (matrix / scale).round().to(torch.int8).contiguous())
        self.register_buffer("weight" + _SCALE_SUFFIX, scale)
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        # ONNX Runtime fuses exactly this sequence into one kernel.
        quantized, scale, zero_point = torch.onnx.ops.symbolic_multi_out(
            "DynamicQuantizeLinear",
            (inputs,),
            dtypes=(torch.uint8, torch.float32, torch.uint8),
            shapes=(inputs.shape, (), ()),
        )
        shape = (*inputs.shape[:-1], self.weight.shape[1])
        sums = torch.onnx.ops.symbolic(
            "MatMulInteger", (quantized, self.weight, zero_point), dtype=torch.int32, shape=shape
        )
        return sums.float() * (scale * self.weight_scale) + self.bias


def quantize_for_export(module: nn.Module) -> None:
    """Replace every `nn.Linear` below `module`, in place."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, _ExportedLinear(child))
        else:
            quantize_for_export(child)


def quantize_kernels(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return `weights` with each convolution kernel as int8 and a scale for each output channel."""
    result = dict(weights)
    for name, tensor in weights.items():
        if tensor.ndim == 4:
            scale = tensor.abs().amax((1, 2, 3), keepdim=True).clamp_min(1e-12) / 127
            result[name], result[name + _SCALE_SUFFIX] = (tensor / scale).round().char(), scale
    return result


def dequantize_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return `weights` with each int8 tensor and its scales converted to a module's weight."""
    result = {}
    for name, tensor in weights.items():
        if tensor.dtype == torch.int8:
            values = tensor * weights[name + _SCALE_SUFFIX]
            result[name] = values.T if tensor.ndim == 2 else values
        elif not name.endswith(".weight" + _SCALE_SUFFIX):
            result[name] = tensor
    return result
