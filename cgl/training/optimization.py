"""Optimizers, whose parameter groups each have a `base_lr`, and the parameter update."""

from collections.abc import Iterable, Mapping

import torch
from torch import nn
from torch.optim import Optimizer

from cgl.errors import NonFiniteError
from cgl.models.saliency import SaliencyModelBase

_MUON_MIN_DIMENSION = 32
_WEIGHT_DECAY = 0.02


def create_gan_optimizers(
    network: nn.Module, base_lr: float, backbone_lr: float, use_muon: bool
) -> list[Optimizer]:
    """Return the optimizers of `network`: Adam, and optionally Muon.

    Args:
        base_lr: The peak learning rate outside the backbone.
        backbone_lr: The peak learning rate of the backbone.
        use_muon: Whether Muon optimizes the hidden matrices outside the backbone.
    """
    backbone, matrices, others = [], [], []
    for name, parameter in network.named_parameters():
        if ".backbone." in name:
            backbone.append(parameter)
        elif use_muon and parameter.ndim == 2 and min(parameter.shape) >= _MUON_MIN_DIMENSION:
            matrices.append(parameter)
        else:
            others.append(parameter)
    groups = [{"params": others, "base_lr": base_lr}, {"params": backbone, "base_lr": backbone_lr}]
    optimizers: list[Optimizer] = [torch.optim.Adam(groups, fused=True)]
    if matrices:
        group = {"params": matrices, "base_lr": base_lr}
        optimizers.append(
            torch.optim.Muon([group], weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")
        )
    return optimizers


def create_saliency_optimizer(
    network: SaliencyModelBase, base_lr: float, backbone_lr: float
) -> Optimizer:
    """Return AdamW for the parameters of `network` that require gradients."""
    backbone = list(nn.ModuleList(network.list_backbone_modules()).parameters())
    backbone_set = set(backbone)
    others = [p for p in network.parameters() if p.requires_grad and p not in backbone_set]
    groups = [{"params": others, "base_lr": base_lr}, {"params": backbone, "base_lr": backbone_lr}]
    return torch.optim.AdamW(groups, weight_decay=_WEIGHT_DECAY, fused=True)


def clip_gradients(networks: Mapping[str, nn.Module], max_norm: float, progress: float) -> None:
    """Clip the gradient norm of each of `networks` to `max_norm`.

    Raises:
        NonFiniteError: A norm is not finite. The message has the network's key and `progress`.
    """
    for name, network in networks.items():
        if not nn.utils.clip_grad_norm_(network.parameters(), max_norm, foreach=True).isfinite():
            raise NonFiniteError(f"the {name}'s loss is not finite at {progress:.0%} of the run")


def step_optimizers(optimizers: Iterable[Optimizer], lr_scale: float) -> None:
    """Update the parameters at `lr_scale` times each group's `base_lr`."""
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = group["base_lr"] * lr_scale
        optimizer.step()
