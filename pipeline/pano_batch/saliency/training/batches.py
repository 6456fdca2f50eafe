"""Spherical rotation augmentation, and the losses that weigh pixels by solid angle."""

import numpy as np
import torch
from torch import Tensor

from pano_batch.arrays import Array
from pano_batch.saliency.settings import Augmentation
from pano_batch.sphere.geometry import rotation, solid_angles


def random_rotation(random: np.random.Generator, augmentation: Augmentation) -> Array:
    """As published: yaw and roll within ±180°, pitch within ±90°."""
    limits_deg = {"none": (0, 0, 0), "yaw": (180, 0, 0), "full": (180, 90, 180)}[augmentation]
    yaw_deg, pitch_deg, roll_deg = random.uniform(-1, 1, 3) * limits_deg
    return rotation(yaw_deg=yaw_deg, pitch_deg=pitch_deg, roll_deg=roll_deg)


def sphere_mean(maps: Tensor) -> Tensor:
    """(N, 1, H, W) to (N, 1, 1, 1)."""
    return (maps * maps.new_tensor(solid_angles(*maps.shape[2:]))).sum(dim=(2, 3), keepdim=True)


def correlation_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    predicted, truth = predicted - sphere_mean(predicted), truth - sphere_mean(truth)
    spread = (sphere_mean(predicted**2) * sphere_mean(truth**2) + 1e-12).sqrt()
    return 1 - torch.mean(sphere_mean(predicted * truth) / spread)


def squared_error(predicted: Tensor, truth: Tensor) -> Tensor:
    return sphere_mean((predicted - truth) ** 2).mean()
