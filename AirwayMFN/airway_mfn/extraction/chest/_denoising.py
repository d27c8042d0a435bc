"""Take the noise out of wide air spaces, in a scan so noisy that they would look like lung."""

import numpy as np

from airway_mfn.anatomy.measuring._quality import noise_in_air
from airway_mfn.geometry._threads import in_chunks
from airway_mfn.geometry._volume import Array, Grid, Sampler, Volume

# On the working grid; about the most that the classifier met in training.
_NOISY_HU = 55.0
# Surroundings this dark are air, and are smoothed in full.
_AIR_HU = -950.0
# Those this dense are lung, and are left alone.
_LUNG_HU = -910.0
_MOST_SMOOTHING = 0.8
# A floor this far below water keeps padding and NaN from spreading.
_BELOW_NOISE_HU = 1500.0
_PLANES_AT_ONCE = 32
_AROUND = np.array(list(np.ndindex(7, 7, 1))) - (3, 3, 0)


def noise_in_trachea(hu: Sampler, trachea_mm: Array, grid: Grid) -> float:
    """As the classifier meets it, at the voxels of `grid`. Users are told the scan's own."""
    around = np.stack(grid.nearest_voxels(trachea_mm[:, None] + grid.spacing_mm * _AROUND), -1)
    return noise_in_air(hu(grid.to_points(around)))


def denoise(scan: Volume, offset: float, trachea_mm: Array) -> None:
    """In place, before any clipping. Smoothing the rest as well would lose small airways."""
    if not noise_in_trachea(scan.sample, trachea_mm, scan) > _NOISY_HU:
        return
    values, floor = scan.values, offset - _BELOW_NOISE_HU
    # Copied first, since each part is smoothed with planes that the next one changes.
    rims = {
        start: values.take(np.r_[start - 2 : start, stop : stop + 2], 0, mode="clip")
        for start in range(0, len(values), _PLANES_AT_ONCE)
        for stop in [min(start + _PLANES_AT_ONCE, len(values))]
    }

    def smooth(part: slice) -> None:
        own, rim = values[part], np.fmax(rims.pop(part.start), floor)
        planes = [*rim[:2], *np.fmax(own, floor, out=own).copy(), *rim[2:]]
        for number, plane in enumerate(own):
            sums = np.pad(sum(planes[number : number + 5]), 2, "symmetric")
            level = _sums_of_five(_sums_of_five(sums).T).T / 125
            share = ((_LUNG_HU + offset - level) / (_LUNG_HU - _AIR_HU)).clip(0, 1)
            plane += _MOST_SMOOTHING * share * (level - plane)

    in_chunks(smooth, len(values), _PLANES_AT_ONCE)


def _sums_of_five(rows: Array) -> Array:
    pairs = rows[:-1] + rows[1:]
    return pairs[:-3] + pairs[2:-1] + rows[4:]
