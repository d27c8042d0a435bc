"""airway-mfn batch."""

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from airway_mfn._errors import InputError
from airway_mfn._notice import NOTICE
from airway_mfn._settings import Settings, check_range
from airway_mfn.cli._options import add_extraction_settings, add_lungs, settings_in
from airway_mfn.cli._output import tell
from airway_mfn.cohort._batch import run_batch
from airway_mfn.cohort._record import SHIPPED
from airway_mfn.io._model_file import SHIPPED_MODEL, model_digest, read_model

PURPOSE = "extract many scans, and write tables and pages for the whole study"
_MOST_MINUTES = 24 * 60


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="SCANS", help="a folder of scans, or a CSV list of them")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the results")
    add("--jobs", type=int, metavar="N", help="most scans at once (default: one per core, up to 8)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    add("--timeout", type=float, metavar="MINUTES", help="give up a scan that takes longer")
    add("--renew", action="store_true", help="extract again what another release or model made")
    add_lungs(parser, "DIR", "a folder of lobe masks, named as their scans")
    add_extraction_settings(parser)


def run(options: Namespace) -> int:
    # What would fail for every scan fails now.
    settings, model = settings_in(options), (options.model or SHIPPED_MODEL).absolute()
    Settings(**settings)
    read_model(model)
    cores = os.cpu_count() or 1
    # Part of every extraction runs on one core, so scans side by side use the cores best.
    jobs = min(cores, 8) if options.jobs is None else options.jobs
    check_range("jobs", jobs)
    if options.timeout is not None and not 0 < options.timeout <= _MOST_MINUTES:
        raise InputError(f"--timeout must be above 0 and at most {_MOST_MINUTES} minutes")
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
    flags += ["--lungs"] * options.lungs
    lungs = "given lobes" if options.lobes else "found lobes" if options.lungs else None
    digest = model_digest(model) if options.model else SHIPPED
    identity = {**settings, "model": digest, "lungs setting": lungs}
    rows = run_batch(
        options.source,
        options.output,
        flags,
        identity,
        lobes=options.lobes,
        jobs=jobs,
        scheduler=options.scheduler,
        minutes=options.timeout,
        renew_with=model_digest(model) if options.renew else None,
        tell=tell,
    )
    counts = Counter(row["verdict"] for row in rows)
    to_check = f"{counts['check']} {'needs' if counts['check'] == 1 else 'need'} checking"
    print(f"{counts['good']} good, {to_check}, {counts['failed']} failed. {NOTICE}")
    print(f"Table: {options.output / 'cohort.csv'}")
    print(f"Pictures: {options.output / 'contact-sheet.html'}")
    return int(any(row["error"] for row in rows))
