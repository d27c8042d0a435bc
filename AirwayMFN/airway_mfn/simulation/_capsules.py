"""Draw tubes with round ends on any grid along the LPS axes."""

import itertools
from collections.abc import Iterable

import numpy as np

from airway_mfn.geometry._volume import Array


def tube_shares(
    tubes: Iterable[tuple[Array, Array]],
    shape: tuple[int, ...],
    origin_mm: Array,
    spacing_mm: Array,
) -> Array:
    """About how much of each voxel lies in a tube: (points, radii), straight between its points."""
    shares, edge = np.zeros(shape, np.float32), float(spacing_mm.min())
    size = np.array(shape[::-1])
    for points, radii in tubes:
        for (start, first), (end, last) in itertools.pairwise(
            zip(points, radii.tolist(), strict=True)
        ):
            reach = max(first, last) + edge / 2
            low = np.ceil((np.minimum(start, end) - reach - origin_mm) / spacing_mm).clip(0, size)
            high = np.ceil((np.maximum(start, end) + reach - origin_mm) / spacing_mm).clip(
                low, size
            )
            x, y, z = (
                (origin + step * np.arange(a, b)).astype(np.float32)
                for origin, step, a, b in zip(origin_mm - start, spacing_mm, low, high, strict=True)
            )
            y, z = y[:, None], z[:, None, None]
            dx, dy, dz = (end - start).tolist()
            along = ((x * dx + y * dy + z * dz) / (dx**2 + dy**2 + dz**2 + 1e-9)).clip(0, 1)
            distance = np.sqrt(
                (x - along * dx) ** 2 + (y - along * dy) ** 2 + (z - along * dz) ** 2
            )
            inside = np.minimum((first + along * (last - first) - distance) / edge + 0.5, 1)
            box = shares[tuple(map(slice, low[::-1].astype(int), high[::-1].astype(int)))]
            np.maximum(box, inside, out=box)
    return shares
