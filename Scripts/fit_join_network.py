"""Fit the networks that judge joins and plugs, from scans that have no plugs of their own."""

import argparse
from pathlib import Path

import numpy as np

from airway_mfn._settings import DEFAULTS
from airway_mfn.cli._output import ProgressLines
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.extraction.graph._offers import Hanging
from airway_mfn.extraction.lumen._outline import believed_outline
from airway_mfn.geometry._volume import Array
from airway_mfn.io._model_file import SHIPPED_MODEL, read_model
from airway_mfn.io.reading._folders import volumes_in
from airway_mfn.io.reading._values import read_ct
from airway_mfn.training._checkpoint import Checkpoint
from airway_mfn.training.joining._copies import copies_of
from airway_mfn.training.joining._drawn import drawn_examples
from airway_mfn.training.joining._fit import fit_joins, write_networks
from airway_mfn.training.joining._labels import Examples, examples_of, open_gaps
from airway_mfn.tree._beliefs import kept_points


def examples_in(scan: Pipeline, clear: Hanging | None, plugs_mm: Array) -> list[Examples]:
    hu, probability = scan.hu(DEFAULTS).sample, scan.probability(DEFAULTS).sample
    return [
        examples_of(scan.spanned(DEFAULTS), hu, clear, plugs_mm),
        open_gaps(scan.outline(DEFAULTS)[0], hu, probability, plugs_mm),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("thin", type=Path, help="adults' scans, which plugs are drawn into")
    parser.add_argument("others", type=Path, help="more scans, whose bridges count as no plugs")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="a run resumes from here")
    options = parser.parse_args()
    progress, checkpoint, patients = ProgressLines(), Checkpoint(options.work, "joins"), []
    thin = [*volumes_in(options.thin).values()]
    for number, path in enumerate(paths := [*thin, *volumes_in(options.others).values()]):
        progress("Making examples", number / len(paths))
        scan = Pipeline(read_ct(path).image, read_model(SHIPPED_MODEL))
        clear = scan.spanned(DEFAULTS)
        patients.append(examples_in(scan, None, np.zeros((0, 3))))
        table = believed_outline(clear, scan.model.caution, DEFAULTS)[0]
        tree = table.tree(kept_points(table, DEFAULTS.sensitivity))
        for copy in copies_of(scan, tree, number, checkpoint) if path in thin else ():
            patients[-1] += examples_in(copy.pipeline, clear, copy.plugs_mm)
        if path in thin:
            rng = np.random.default_rng(number)
            patients[-1].append(drawn_examples(scan.hu(DEFAULTS), tree, rng))
    progress("Fitting", 0.0)
    write_networks(options.output, fit_joins(patients))


if __name__ == "__main__":
    main()
