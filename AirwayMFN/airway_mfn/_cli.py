"""The `airway-mfn` command: results on stdout, progress and errors on stderr."""

import gc
import json
import os
import signal
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import SimpleITK as sitk

import airway_mfn
from airway_mfn._arguments import build_parser
from airway_mfn._notice import NOTICE
from airway_mfn._settings import DEFAULTS, Settings, check_range
from airway_mfn._threads import using_threads
from airway_mfn.anatomy._routes import describe_route
from airway_mfn.cohort._batch import run_batch
from airway_mfn.io._exports import write_route
from airway_mfn.io._staging import check_writable, staged_folder

_SECONDS_BETWEEN_LINES = 3.0
_MASK_FILES = ("mask.nii.gz", "airways.seg.nrrd")


class _ProgressLines:
    """A line when a stage begins, and then at most one per percent, every few seconds."""

    def __init__(self) -> None:
        # By stage, since folds that run side by side report in turn.
        self._told: dict[str, tuple[int, float]] = {}

    def __call__(self, stage: str, share: float) -> None:
        percent, now = int(100 * share), time.monotonic()
        before, then = self._told.get(stage, (101, now))
        if percent < before or (percent > before and now - then >= _SECONDS_BETWEEN_LINES):
            _tell(f"{stage}: {percent}%" if percent else stage)
            self._told[stage] = percent, now


def run() -> None:
    # Termination unwinds as Ctrl-C does, so that half-written files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    # Importing torch makes so many objects that looking for cycles among them takes a second.
    gc.set_threshold(200_000)
    status = main(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str]) -> int:
    commands: dict[str, Callable[[Namespace], int | None]] = {
        "extract": _extract,
        "batch": _batch,
        "analyze": _analyze,
        "correct": _correct,
        "route": _route,
        "export": _export,
        "tissues": _tissues,
        "evaluate": _evaluate,
        "train": _train,
        "crossval": _crossval,
        "simulate": _simulate,
        "demo": _demo,
    }
    try:
        options = build_parser().parse_args(arguments)
        return commands[options.command](options) or 0
    except (airway_mfn.InputError, OSError) as error:
        _tell("error: " + " ".join(str(error).splitlines()))
        return 2
    except KeyboardInterrupt:
        _tell("interrupted")
        return 130


def _extract(options: Namespace) -> None:
    check_writable(options.output)
    progress = _ProgressLines()
    result = airway_mfn.extract(
        options.scan,
        **_settings(options),
        series=options.series,
        trachea=options.trachea,
        corrections_from=options.corrections_from,
        model=options.model,
        device=options.device,
        threads=options.threads,
        progress=progress,
    )
    progress("Writing the result", 0.0)
    with using_threads(options.threads):
        result.save(options.output)
    _summarise(result, options.output)


def _settings(options: Namespace) -> dict[str, Any]:
    """The options that are fields of `Settings`."""
    return {name: value for name, value in vars(options).items() if name in asdict(DEFAULTS)}


def _batch(options: Namespace) -> int:
    from airway_mfn.io._model_file import SHIPPED_MODEL, model_digest, read_model

    # What would fail for every scan fails now.
    settings, model = _settings(options), (options.model or SHIPPED_MODEL).absolute()
    read_model(model).able_settings(Settings(**settings))
    cores = os.cpu_count() or 1
    jobs = min(max(cores // 2, 1), 8) if options.jobs is None else options.jobs
    check_range("jobs", jobs)
    threads = options.threads
    if threads is None and options.scheduler is None:
        threads = max(cores // jobs, 1)
    if threads is not None:
        check_range("threads", threads)
    passed = {
        **settings,
        "model": options.model and model,
        "device": options.device,
        "threads": threads,
    }
    flags = [
        f"--no-{name.replace('_', '-')}"
        if value is False
        else f"--{name.replace('_', '-')}={value}"
        for name, value in passed.items()
        if value is not None and value is not True
    ]
    identity = {**settings, "model": model_digest(model)}
    rows = run_batch(
        options.source,
        options.output,
        flags,
        identity,
        jobs=jobs,
        scheduler=options.scheduler,
        tell=_tell,
    )
    counts = Counter(row["status"] for row in rows)
    print(f"{counts['ok']} ok, {counts['doubtful']} doubtful, {counts['failed']} failed. {NOTICE}")
    print(f"Pictures: {options.output / 'contact-sheet.html'}")
    return int(counts["failed"] > 0)


def _analyze(options: Namespace) -> None:
    check_writable(options.output)
    result = airway_mfn.analyze(options.mask, ct=options.ct, series=options.series)
    if (
        options.mask.resolve().parent == options.output.resolve()
        and options.mask.name in _MASK_FILES
    ):
        raise airway_mfn.InputError(
            f"the result would overwrite {options.mask}. Choose another folder."
        )
    result.save(options.output)
    _summarise(result, options.output)


def _correct(options: Namespace) -> None:
    result = airway_mfn.load(options.result)
    if options.not_airway:
        result = result.not_airway(options.not_airway)
    elif options.airway_here:
        result = result.airway_here(options.airway_here)
    elif options.rename:
        try:
            point = [float(text) for text in options.rename[:3]]
        except ValueError as error:
            raise airway_mfn.InputError("--rename takes three numbers and then the name") from error
        result = result.rename(point, options.rename[3])
    elif options.undo:
        result = result.undo()
    else:
        result = result.with_sensitivity(options.sensitivity)
    result.save(folder := options.output or options.result)
    _summarise(result, folder)


def _route(options: Namespace) -> None:
    route = airway_mfn.load(options.result).route((options.x, options.y, options.z))
    with staged_folder(folder := options.output or options.result) as staging:
        write_route(staging, route)
    _warn(route.warnings)
    print(f"{describe_route(route)} {NOTICE}\nWrote {folder / 'route.mrk.json'}")


def _export(options: Namespace) -> None:
    result, folder = airway_mfn.load(options.result), options.output or options.result
    _warn(result.export(folder, open_outlets=options.open_outlets, split=options.split))
    print(f"Report: {folder / 'report.html'}")


def _tissues(options: Namespace) -> None:
    check_writable(options.output)
    result = airway_mfn.tissues(
        options.volume, components=options.components, series=options.series
    )
    result.save(options.output)
    print(f"{', '.join(result.names)}. {NOTICE}")
    print(f"Wrote {options.output / 'tissues.seg.nrrd'}")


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
        start_from=options.start_from,
        unlabelled=options.unlabelled,
        steps=options.steps,
        mfn_steps=options.mfn_steps,
        seed=options.seed,
        note=options.note,
        device=options.device,
        threads=options.threads,
        progress=_ProgressLines(),
    )
    print(f"Wrote {options.output}")


def _crossval(options: Namespace) -> None:
    airway_mfn.crossval(
        options.scans,
        options.masks,
        options.output,
        unsure=options.unsure,
        folds=options.folds,
        variants=options.variants,
        jobs=options.jobs,
        steps=options.steps,
        mfn_steps=options.mfn_steps,
        seed=options.seed,
        note=options.note,
        device=options.device,
        threads=options.threads,
        progress=_ProgressLines(),
    )
    print(f"Wrote {options.output / 'report.md'}")


def _simulate(options: Namespace) -> None:
    airway_mfn.simulate(
        options.output,
        count=options.count,
        seed=options.seed,
        diseases=options.diseases,
        slice_mm=options.slice,
        scale=options.scale,
        progress=_ProgressLines(),
    )
    print(f"Wrote {options.output}")


def _demo(options: Namespace) -> None:
    result, scores = airway_mfn.demo(options.output, seed=options.seed, progress=_ProgressLines())
    print(f"Simulated chest: {scores.td:.0f}% of the tree's length found, Dice {scores.dice:.0f}%.")
    _summarise(result, options.output)


def _summarise(result: airway_mfn.Extraction, folder: Path) -> None:
    _warn(result.warnings)
    print(f"{len(result.tree.branches)} branches, {result.tree.length_mm:.0f} mm. {NOTICE}")
    print(f"Picture: {folder / 'preview.png'}")


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        _tell(f"warning: {warning}")


def _tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
