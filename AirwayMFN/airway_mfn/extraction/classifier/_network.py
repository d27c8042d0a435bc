"""The voxel classifier's network: a small U-Net that never convolves at full resolution."""

from collections.abc import Callable, Sequence
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from airway_mfn._settings import TRAINING_SPACING_MM

SIZE_MULTIPLE = 8
_CHANNELS = (32, 48, 64)
_WINDOWS_HU = ((-1024.0, -600.0), (-1024.0, 400.0))


def _convolutions(channels: int, count: int) -> nn.ModuleList:
    return nn.ModuleList(nn.Conv3d(channels, channels, 3, padding=1) for _ in range(count))


_Convolve = Callable[[nn.Module, Tensor], Tensor]


def _residual(features: Tensor, convolutions: nn.ModuleList, convolve: _Convolve) -> Tensor:
    for convolution in convolutions:
        features = convolve(convolution, features).add_(features).relu_()
    return features


def _fold(volumes: Tensor) -> Tensor:
    """(batch, z, y, x) to (batch, z, y, x, 8), with each 2x2x2 block as one cell."""
    batch, depth, height, width = volumes.shape
    blocks = volumes.reshape(batch, depth // 2, 2, height // 2, 2, width // 2, 2)
    return torch.stack([blocks[:, :, z, :, y, :, x] for z, y, x in product((0, 1), repeat=3)], -1)


def _unfold(features: Tensor, expand: nn.Linear) -> Tensor:
    """Expand each cell of channels-last features into a 2x2x2 block."""
    batch, _, depth, height, width = features.shape
    blocks = expand(features.permute(0, 2, 3, 4, 1))
    blocks = blocks.reshape(batch, depth, height, width, 2, 2, -1).permute(0, 1, 4, 2, 5, 3, 6)
    return blocks.reshape(batch, 2 * depth, 2 * height, 2 * width, -1).permute(0, 4, 1, 2, 3)


class VoxelClassifier(nn.Module):
    """Hounsfield units (batch, z, y, x) on the working grid to airway logits of that shape.

    Each side is a multiple of `SIZE_MULTIPLE`. Folding blocks into channels keeps every voxel
    while avoiding narrow full-resolution convolutions, which waste the processor.
    """

    def __init__(
        self,
        spacing_mm: float = TRAINING_SPACING_MM,
        windows_hu: Sequence[Sequence[float]] = _WINDOWS_HU,
    ) -> None:
        super().__init__()
        self.spacing_mm, self.windows_hu = spacing_mm, windows_hu
        # Whether it has also learned a finer grid, for a second look at faint twigs.
        self.looks_closer = False
        fine, middle, coarse = _CHANNELS
        self.stem = nn.Conv3d(8 * len(windows_hu), fine, 2)
        self.encode_fine = _convolutions(fine, 1)
        self.to_middle = nn.Conv3d(fine, middle, 2, stride=2)
        self.encode_middle = _convolutions(middle, 2)
        self.to_coarse = nn.Conv3d(middle, coarse, 2, stride=2)
        self.encode_coarse = _convolutions(coarse, 2)
        self.from_coarse = nn.Linear(coarse, 8 * middle)
        self.decode_middle = _convolutions(middle, 1)
        self.from_middle = nn.Linear(middle, 8 * fine)
        self.decode_fine = _convolutions(fine, 1)
        self.head = nn.Linear(fine, 8)
        for weight in self.parameters():
            if weight.dim() == 5:
                weight.data = weight.data.contiguous(memory_format=torch.channels_last_3d)

    def forward(self, hu: Tensor) -> Tensor:
        # One voxel of padding lets the stem see 4x4x4 voxels around each block.
        padded = functional.pad(hu[:, None], (1,) * 6, mode="replicate")[:, 0]
        return self.logits(self.first_features(padded), lambda layer, features: layer(features))

    def first_features(self, padded: Tensor) -> Tensor:
        cells = _fold(padded)
        windows = [
            cells.clamp(low, high).sub_((low + high) / 2).mul_(2 / (high - low))
            for low, high in self.windows_hu
        ]
        # The stored weights take the windows voxel by voxel; interleaving the data is slow.
        weight = torch.unflatten(self.stem.weight, 1, (8, -1)).transpose(1, 2).flatten(1, 2)
        features = torch.cat(windows, dim=-1).permute(0, 4, 1, 2, 3)
        return functional.conv3d(features, weight, self.stem.bias).relu_()

    def logits(self, fine: Tensor, convolve: _Convolve) -> Tensor:
        """`convolve` applies each 3x3x3 layer, and so decides what lies around an input."""
        fine = _residual(fine, self.encode_fine, convolve)
        middle = _residual(self.to_middle(fine).relu_(), self.encode_middle, convolve)
        coarse = _residual(self.to_coarse(middle).relu_(), self.encode_coarse, convolve)
        middle = _residual(middle + _unfold(coarse, self.from_coarse), self.decode_middle, convolve)
        fine = _residual(fine + _unfold(middle, self.from_middle), self.decode_fine, convolve)
        return _unfold(fine, self.head)[:, 0]
