"""Sort DICOM frames into volumes, choose the one that is meant, and read it."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn.geometry._volume import Array
from airway_mfn.io._plain_paths import plain_path
from airway_mfn.io.reading._dicom_headers import Frame, Plane
from airway_mfn.io.reading._regular_grid import Slices

# Fewer images than this beside a volume are its scouts, dose reports and repeated slices.
_LEAST_SLICES = 8
_SAME_PLACE_MM = 0.02

Item = TypeVar("Item")


@dataclass(frozen=True)
class Stack:
    """Frames of one volume, in order of height. `part` counts from 1 if its series has several."""

    frames: Sequence[Frame]
    part: int = 0

    @property
    def plane(self) -> Plane:
        return self.frames[0].plane

    @property
    def size(self) -> tuple[int, ...]:
        return *self.plane.size, len(self.frames)

    @property
    def names(self) -> list[str]:
        """What chooses it. The first is the shortest that tells it from the rest of its series."""
        whole = list(filter(None, (self.frames[0].series_number, self.frames[0].series_uid)))
        return [f"{name}:{self.part}" for name in whole or [""] if self.part] + (whole or ["0"])

    def __str__(self) -> str:
        first = self.frames[0]
        part = f", acquisition {first.acquisition or self.part}" * bool(self.part)
        size = " x ".join(map(str, self.size))
        return f"{self.names[0]}: {first.modality} {size}{part}, UID {first.series_uid}"


def stacks_of(frames: Iterable[Frame]) -> list[Stack]:
    stacks = []
    for series in _grouped(frames, lambda frame: frame.series_uid):
        unique = {(f.uid or f.path, f.index, f.instance, f.position_mm): f for f in series}
        parts = [
            Stack(sorted(volume, key=_height_mm))
            for parallel in _parallel_sets(unique.values())
            for volume in _acquisitions(parallel)
        ]
        parts = _without_copies(_volumes_among(parts))
        stacks += [replace(each, part=n * (len(parts) > 1)) for n, each in enumerate(parts, 1)]
    return stacks


def choose_stack(name: str, stacks: Sequence[Stack], wanted: str | None) -> Stack:
    """`wanted` is a series number or UID, with `:N` for one of its acquisitions."""
    if wanted is None:
        chosen = _volumes_among(stacks)
        chosen = [stack for stack in chosen if stack.frames[0].modality == "CT"] or chosen
    else:
        chosen = [stack for stack in stacks if wanted.strip() in stack.names]
    if len(chosen := _without_copies(chosen)) == 1:
        return chosen[0]
    is_one_series = len({stack.frames[0].series_uid for stack in chosen}) == 1
    kind = "acquisitions in one series" if is_one_series else "DICOM series"
    problem = f"holds {len(chosen)} {kind}" if chosen else f"has no series {wanted}"
    listed = chosen or stacks
    raise InputError(
        f"{name} {problem}. Choose by number or UID, as in --series {listed[0].names[0]}, from: "
        + "; ".join(map(str, listed))
    )


def read_stack(stack: Stack) -> Slices:
    pixels = functools.lru_cache(1)(_pixels)
    return Slices(
        [_rescaled(frame, pixels(frame.path, frame.is_cut_short)) for frame in stack.frames],
        np.array([frame.position_mm for frame in stack.frames]),
        np.reshape(stack.plane.axes, (2, 3)),
        np.array(stack.plane.spacing_mm),
    )


def _pixels(path: Path, is_cut_short: bool) -> Array:
    if is_cut_short:
        raise InputError(f"cannot read {path}: it is cut short. Copy it again.")
    with plain_path(path) as name:
        return sitk.GetArrayFromImage(sitk.ReadImage(name, imageIO="GDCMImageIO"))


def _rescaled(frame: Frame, pixels: Array) -> Array:
    slope, intercept = frame.rescale
    values = pixels[frame.index]
    return values if frame.rescale == (1, 0) else (values * slope + intercept).astype(np.float32)


def _parallel_sets(frames: Iterable[Frame]) -> list[list[Frame]]:
    """Up to rounding in the headers."""
    sets: list[list[Frame]] = []
    for alike in _grouped(frames, lambda frame: frame.plane):
        own = alike[0].plane
        for known in sets:
            other = known[0].plane
            close = np.allclose(own.axes + own.spacing_mm, other.axes + other.spacing_mm, atol=1e-3)
            if close and own.size == other.size:
                known += [replace(frame, plane=other) for frame in alike]
                break
        else:
            sets.append(alike)
    return sets


def _acquisitions(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Acquisitions that follow on from each other are one volume. Those that overlap are not."""
    volumes: list[list[Frame]] = []
    for own in _grouped(sorted(frames, key=lambda f: f.acquisition), lambda f: f.acquisition):
        heights = list(map(_height_mm, own))
        low, high = min(heights) - _SAME_PLACE_MM, max(heights) + _SAME_PLACE_MM
        if volumes and sum(low < _height_mm(f) < high for f in volumes[-1]) < _LEAST_SLICES:
            volumes[-1] += own
        else:
            volumes.append(own)
    return [each for volume in volumes for each in _passes(volume)]


def _passes(frames: Sequence[Frame]) -> list[list[Frame]]:
    """The first frame at each place, then the second, and so on."""
    seen: Counter[int] = Counter()

    def visit(frame: Frame) -> int:
        seen[place := round(_height_mm(frame) / _SAME_PLACE_MM)] += 1
        return seen[place]

    return _grouped(sorted(frames, key=lambda f: (f.acquisition, f.instance, f.index)), visit)


def _volumes_among(stacks: Sequence[Stack]) -> list[Stack]:
    longest = max(len(stack.frames) for stack in stacks)
    return [stack for stack in stacks if len(stack.frames) >= min(longest, _LEAST_SLICES)]


def _without_copies(stacks: Sequence[Stack]) -> list[Stack]:
    """An export can give the same images new UIDs."""

    def middle(stack: Stack) -> bytes:
        frame = stack.frames[len(stack.frames) // 2]
        return _rescaled(frame, _pixels(frame.path, frame.is_cut_short)).tobytes()

    return [
        copies[0]
        for alike in _grouped(stacks, lambda s: (s.plane, *(f.position_mm for f in s.frames)))
        for copies in (_grouped(alike, middle) if len(alike) > 1 else [alike])
    ]


def _height_mm(frame: Frame) -> float:
    (a, b, c, d, e, f), (x, y, z) = frame.plane.axes, frame.position_mm
    return (b * f - c * e) * x + (c * d - a * f) * y + (a * e - b * d) * z


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
