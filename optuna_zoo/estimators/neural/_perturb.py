"""The built-in perturbations. Each draws anew for every row."""

import torch
from torch import Tensor
from torch.nn import functional as F


def gaussian(x: Tensor, noise: float) -> Tensor:
    return x.add(torch.randn_like(x), alpha=noise)


def affine(x: Tensor, noise: float) -> Tensor:
    """Turn by up to `noise` radians, stretch and shear by half of it, and shift by a quarter of it a side."""
    n, _, height, width = x.shape
    matrices = (torch.rand(n, 2, 3, device=x.device) - 0.5) * noise
    angles = (2 * torch.rand(n, device=x.device) - 1) * noise
    cos, sin = angles.cos(), angles.sin()
    matrices[:, :, :2] += torch.stack([cos, -sin * height / width, sin * width / height, cos], 1).view(
        n, 2, 2
    )
    grid = F.affine_grid(matrices, list(x.shape), align_corners=False)
    return F.grid_sample(x, grid, padding_mode="border", align_corners=False)
