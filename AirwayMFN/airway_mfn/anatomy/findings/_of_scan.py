"""What a scan's measured quality means for its result."""

from collections.abc import Iterator

import numpy as np

from airway_mfn._findings import Code, Finding
from airway_mfn.anatomy.findings import _limits as limits
from airway_mfn.tree._candidates import Quality

_UNLIKE = "Do not compare these densities with those of thin slices and a smooth kernel."


def has_motion(quality: Quality) -> bool:
    most = (limits.STREAKS, limits.THICK_STREAKS)
    return bool(quality.streaks > np.interp(quality.slice_mm, limits.STREAKY_SLICES_MM, most))


def fakes_plugs(quality: Quality) -> bool:
    """Whether motion or thick slices can make an open bronchus look solid."""
    return has_motion(quality) or quality.slice_mm > limits.PLUG_SLICES_MM


def is_breathed_out(quality: Quality) -> bool:
    return 0 > quality.lung_hu > limits.BREATHED_OUT_HU


def scan_findings(quality: Quality) -> Iterator[Finding]:
    if (slice_mm := quality.slice_mm) > limits.VERY_THICK_SLICES_MM:
        message = f"The slices are {slice_mm:.1f} mm thick, so many small airways are missed."
        yield Finding(Code.VERY_THICK_SLICES, message)
    elif slice_mm > limits.THICK_SLICES_MM:
        message = (
            f"The slices are {slice_mm:.1f} mm thick, and show less of the tree than thin ones."
        )
        yield Finding(Code.THICK_SLICES, message)
    if quality.noise_hu > limits.NOISE_HU:
        yield Finding(Code.NOISE, f"Noise of {quality.noise_hu:.0f} HU hides small airways.")
    if has_motion(quality):
        yield Finding(
            Code.MOTION,
            "The lungs are streaked, by breathing motion or by metal. This hides airways, and the "
            "streaks can pass for airways.",
        )
    if is_breathed_out(quality):
        yield Finding(
            Code.BREATHED_OUT,
            f"The lungs are dense ({quality.lung_hu:.0f} HU), so the patient has partly breathed "
            "out, or has diffuse disease. The figures do not compare with those at full "
            "inspiration.",
        )


def density_findings(quality: Quality, offset_hu: float) -> Iterator[Finding]:
    messages = []
    if quality.slice_mm > limits.THICK_SLICES_MM:
        messages.append(
            f"Slices of {quality.slice_mm:.1f} mm lower LAA-950 and raise Perc15. {_UNLIKE}"
        )
    if quality.noise_hu > limits.SMOOTH_KERNEL_HU:
        messages.append(
            f"Noise of {quality.noise_hu:.0f} HU, from a sharp kernel or a low dose, raises "
            f"LAA-950 and lowers Perc15. {_UNLIKE}"
        )
    if offset_hu:
        messages.append(
            f"The scan's values seem to be {offset_hu:+.0f} HU off. The lungs' densities were "
            "corrected by that much."
        )
    return (Finding(Code.DENSITY_BIAS, message) for message in messages)
