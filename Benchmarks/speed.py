"""Time `airway-mfn extract` and each stage, with its peak memory, beside other commands."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk


def measure(label: str, command: list[str], *, show_stages: bool = False) -> None:
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    # The command says on stderr when each stage begins.
    begun = {"Starting": start}
    for line in child.stderr or ():
        if (stage := line.partition(":")[0].strip()) != "warning":
            begun.setdefault(stage, time.perf_counter())
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"error: {label} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{time.perf_counter() - start:7.1f} s {peak_bytes / 2**30:5.2f} GiB  {label}", flush=True
    )
    if show_stages:
        ends = [*list(begun.values())[1:], time.perf_counter()]
        for (stage, begin), end in zip(begun.items(), ends, strict=True):
            print(f"{end - begin:7.1f} s{'':11}  {stage}")


def write_resampled(scan: str, size: list[int], path: str) -> None:
    image = sitk.ReadImage(scan)
    spacing = np.multiply(image.GetSpacing(), image.GetSize()) / size
    grid = image.GetOrigin(), spacing.tolist(), image.GetDirection()
    sitk.WriteImage(
        sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *grid, -1024), path
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real scans")
    parser.add_argument("--scan", default="thin/LIDC-IDRI-0002.nrrd", help="within DATA")
    parser.add_argument("--size", type=int, nargs=3, help="resample to these numbers of voxels")
    parser.add_argument("--threads", default="2")
    parser.add_argument(
        "--baseline", action="append", default=[], help="a command; the scan's path is added to it"
    )
    options = parser.parse_args()
    scan = str(options.data / options.scan)
    with tempfile.TemporaryDirectory() as folder:
        if options.size:
            # In a process of its own: a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_resampled, scan, options.size, f"{folder}/ct.nrrd").result()
            scan = f"{folder}/ct.nrrd"
        arguments = ["extract", scan, "-o", folder, "--threads", options.threads, "--device", "cpu"]
        measure(
            "airway-mfn extract", [sys.executable, "-m", "airway_mfn", *arguments], show_stages=True
        )
        for command in options.baseline:
            measure(command, [*shlex.split(command), scan])


if __name__ == "__main__":
    main()
