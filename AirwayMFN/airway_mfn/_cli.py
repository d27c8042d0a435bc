"""The `airway-mfn` command: results on stdout, progress and errors on stderr."""

import json
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import SimpleITK as sitk

import airway_mfn
from airway_mfn._arguments import build_parser
from airway_mfn._notice import NOTICE
from airway_mfn.io._staging import check_writable

_SECONDS_BETWEEN_LINES = 3.0


class _ProgressLines:
    """A line when a stage begins, and then at most one per percent, every few seconds."""

    def __init__(self) -> None:
        self._stage, self._percent, self._time = "", 0, 0.0

    def __call__(self, stage: str, share: float) -> None:
        percent, now = int(100 * share), time.monotonic()
        due = percent > self._percent and now - self._time >= _SECONDS_BETWEEN_LINES
        if stage != self._stage or due:
            _tell(f"{stage}: {percent}%" if percent else stage)
            self._stage, self._percent, self._time = stage, percent, now


def run() -> None:
    # Termination unwinds as Ctrl-C does, so that half-written files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    sys.exit(main(sys.argv[1:]))


def main(arguments: Sequence[str]) -> int:
    commands = {"extract": _extract, "evaluate": _evaluate, "train": _train, "demo": _demo}
    try:
        options = build_parser().parse_args(arguments)
        commands[options.command](options)
    except (airway_mfn.InputError, OSError) as error:
        _tell("error: " + " ".join(str(error).splitlines()))
        return 2
    except KeyboardInterrupt:
        _tell("interrupted")
        return 130
    return 0


def _extract(options: Namespace) -> None:
    check_writable(options.output)
    progress = _ProgressLines()
    result = airway_mfn.extract(
        options.scan,
        method=options.method,
        lumen=options.lumen,
        trachea=options.trachea,
        model=options.model,
        device=options.device,
        threads=options.threads,
        progress=progress,
    )
    progress("Writing the result", 0.0)
    result.save(options.output)
    _summarise(result, options.output)


def _evaluate(options: Namespace) -> None:
    scores = airway_mfn.evaluate(
        options.prediction, options.reference, tolerance_mm=options.tolerance, unsure=options.unsure
    )
    if options.json:
        print(json.dumps(asdict(scores)))
        return
    for name, value in asdict(scores).items():
        print(f"{name:<10}{value:7.2f} {'mm' if name.startswith('d_') else '%'}")
    print(NOTICE)


def _train(options: Namespace) -> None:
    airway_mfn.train(
        options.scans,
        options.masks,
        options.output,
        unsure=options.unsure,
        exclude=options.exclude,
        steps=options.steps,
        mfn_steps=options.mfn_steps,
        seed=options.seed,
        note=options.note,
        device=options.device,
        threads=options.threads,
        progress=_ProgressLines(),
    )
    print(f"Wrote {options.output}")


def _demo(options: Namespace) -> None:
    result, scores = airway_mfn.demo(options.output, seed=options.seed, progress=_ProgressLines())
    print(f"Simulated chest: {scores.td:.0f}% of the tree's length found, Dice {scores.dice:.0f}%.")
    _summarise(result, options.output)


def _summarise(result: airway_mfn.Extraction, folder: Path) -> None:
    for warning in result.warnings:
        _tell(f"warning: {warning}")
    print(f"{len(result.tree.branches)} branches, {result.tree.length_mm:.0f} mm. {NOTICE}")
    print(f"Picture: {folder / 'preview.png'}")


def _tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
