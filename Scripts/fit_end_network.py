"""Fit the network that finds a bronchus filled to its end, from scans that have none."""

import argparse
from pathlib import Path

import numpy as np

from airway_mfn._settings import DEFAULTS
from airway_mfn.cli._output import ProgressLines
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.geometry._volume import Array
from airway_mfn.io._model_file import SHIPPED_MODEL, read_model
from airway_mfn.io.reading._folders import volumes_in
from airway_mfn.io.reading._values import read_ct
from airway_mfn.training.joining._ends import filled_cues, open_cues
from airway_mfn.training.joining._fit import fit_two_kinds, write_networks
from airway_mfn.tree._beliefs import kept_points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("thin", type=Path, help="adults' scans, whose bronchi are filled")
    parser.add_argument("others", type=Path, help="more scans, whose bronchi all count as open")
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    progress, thin = ProgressLines(), [*volumes_in(options.thin).values()]
    filled, others = list[Array](), list[Array]()
    for number, path in enumerate(paths := [*thin, *volumes_in(options.others).values()]):
        progress("Making examples", number / len(paths))
        scan = Pipeline(read_ct(path).image, read_model(SHIPPED_MODEL))
        table, hu, rng = scan.outline(DEFAULTS)[0], scan.hu(DEFAULTS), np.random.default_rng(number)
        tree = table.tree(kept_points(table, DEFAULTS.sensitivity))
        others += open_cues(hu, tree, rng)
        filled += filled_cues(hu, tree, rng) if path in thin else []
    progress("Fitting", 0.0)
    write_networks(options.output, {"end": fit_two_kinds(filled, others)})


if __name__ == "__main__":
    main()
