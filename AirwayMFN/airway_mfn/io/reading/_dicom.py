"""Sort DICOM frames into volumes, choose the one that is meant, and read it."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError, private
from airway_mfn._findings import Code, Finding, Findings
from airway_mfn.geometry._volume import Array
from airway_mfn.io._plain_paths import plain_path
from airway_mfn.io.reading._dicom_headers import Frame, Plane
from airway_mfn.io.reading._regular_grid import Slices

# Fewer images than this beside a volume are its scouts, dose reports and repeated slices.
_LEAST_SLICES = 8
_SAME_PLACE_MM = 0.02
_MOST_LISTED = 12
# DICOM PS3.3, C.11.1.1.2. Scanners also write US, for unspecified, on Hounsfield units.
_OTHER_UNITS = {
    "OD": "optical densities",
    "MGML": "a material's concentration",
    "PCT": "percentages",
    "Z_EFF": "effective atomic numbers",
    "ED": "electron densities",
    "EDW": "electron densities",
    "HU_MOD": "modified values, such as a virtual scan without contrast",
}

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

    @property
    def description(self) -> str:
        first = self.frames[0]
        part = f", acquisition {first.acquisition or self.part}" * bool(self.part)
        size = " x ".join(map(str, self.size))
        return f"{self.names[0]}: {first.modality} {size}{part}"


def stacks_of(frames: Iterable[Frame]) -> list[Stack]:
    stacks = []
    for series in _grouped(with_series_restored(frames), lambda frame: frame.series_uid):
        unique = {(f.uid or f.path, f.index, f.instance, f.position_mm): f for f in series}
        parts = [
            Stack(sorted(volume, key=_height_mm))
            for parallel in _parallel_sets(unique.values())
            for volume in _acquisitions(parallel)
        ]
        parts = _without_copies(_volumes_among(parts))
        stacks += [replace(each, part=n * (len(parts) > 1)) for n, each in enumerate(parts, 1)]
    return stacks


def with_series_restored(frames: Iterable[Frame]) -> list[Frame]:
    """Some anonymisers give each slice a series of its own. Its number still tells them apart."""
    frames = list(frames)
    sizes = Counter(frame.series_uid for frame in frames)
    lone = Counter(frame.series_number for frame in frames if sizes[frame.series_uid] == 1)
    return [
        replace(frame, series_uid=frame.series_number or "0")
        if sizes[frame.series_uid] == 1 and lone[frame.series_number] >= _LEAST_SLICES
        else frame
        for frame in frames
    ]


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
    problem = (
        f"holds {len(chosen)} {kind}"
        if chosen
        else f"has no series {private(wanted, 'of that name')}"
    )
    listed = [
        private(f"{own.description}, UID {own.frames[0].series_uid}", own.frames[0].modality)
        for own in chosen or stacks
    ]
    example = private((chosen or stacks)[0].names[0], "N")
    raise InputError(
        f"{private(name, 'the scan')} {problem}. Choose by number or UID, as in --series "
        f"{example}, "
        f"from: {'; '.join(listed[:_MOST_LISTED])}{'; ...' * (len(listed) > _MOST_LISTED)}"
    )


def check_units(name: str, stack: Stack) -> None:
    """A spectral scanner's maps of iodine or of atomic number are CT images too."""
    units = stack.frames[0].units.strip().upper()
    if stack.frames[0].modality == "CT" and units in _OTHER_UNITS:
        raise InputError(
            f"{private(name, 'the scan')} holds {_OTHER_UNITS[units]} (its RescaleType is "
            f"{units}), not Hounsfield units. Use the examination's conventional series."
        )


def compression_findings(stack: Stack) -> Findings:
    message = (
        "The images were compressed with loss, which blurs thin walls and changes the lungs' "
        "densities. Use the original series if you can."
    )
    return (Finding(Code.LOSSY, message),) * any(frame.is_lossy for frame in stack.frames)


def read_stack(stack: Stack) -> Slices:
    pixels = functools.lru_cache(1)(_pixels)
    values = (_rescaled(frame, pixels(frame.path, frame.is_cut_short)) for frame in stack.frames)
    return Slices(
        list(map(_narrowed, map(_without_padding, stack.frames, values))),
        np.array([frame.position_mm for frame in stack.frames]),
        np.reshape(stack.plane.axes, (2, 3)),
        np.array(stack.plane.spacing_mm),
    )


def _narrowed(values: Array) -> Array:
    """GDCM gives most CT slices 32 bits, for values that fit 16."""
    if values.dtype != np.int32:
        return values
    narrow = values.astype(np.int16)
    return narrow if np.array_equal(narrow, values) else values


def _without_padding(frame: Frame, values: Array) -> Array:
    """It becomes as dark as air. Tissue can have its value too, but not from the edge on."""
    if frame.padding is None or frame.padding <= values.min():
        return values
    is_padding = values == frame.padding
    from_left = np.logical_and.accumulate(is_padding, 1)
    from_right = np.logical_and.accumulate(is_padding[:, ::-1], 1)[:, ::-1]
    return np.where(from_left | from_right, values.min(), values)


def _pixels(path: Path, is_cut_short: bool) -> Array:
    if is_cut_short:
        raise InputError(f"cannot read {private(path)}: it is cut short. Copy it again.")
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
