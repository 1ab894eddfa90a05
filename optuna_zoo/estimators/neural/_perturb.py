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
    # The grid of `F.affine_grid`, which takes several times as long on a CPU.
    across, down = ((2 * torch.arange(size, device=x.device) + 1) / size - 1 for size in (width, height))
    by_x, by_y, shift = matrices[..., None, None].unbind(dim=2)
    grid = (by_x * across + (by_y * down[:, None] + shift)).permute(0, 2, 3, 1).contiguous()
    return F.grid_sample(x, grid, padding_mode="border", align_corners=False)
