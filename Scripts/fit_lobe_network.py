"""Fit the network that tells which lobes a branch supplies, from results with the right names."""

import argparse
from pathlib import Path

import numpy as np

import airway_mfn
from airway_mfn.cli._output import ProgressLines
from airway_mfn.training.naming._fit import example_of, fit_member, write_members
from airway_mfn.training.naming._patients import Patient, patient_of, simulated_patient

# The benchmarks' and the tests' simulated chests have other seeds.
SIMULATED_SEEDS = range(100, 104)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="folders from extract --lungs")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--trees", type=int, default=24_000, help="variations to make of them")
    parser.add_argument("--members", type=int, default=5)
    parser.add_argument("--steps", type=int, default=6000, help="for each member")
    options = parser.parse_args()
    progress, rng, real = ProgressLines(), np.random.default_rng(0), list[Patient]()
    for folder in options.results:
        progress("Taking out each lobe", len(real) / len(options.results))
        if (result := airway_mfn.load(folder)).lobes is None:
            parser.error(f"{folder} has no lobes")
        real.append(patient_of(result.tree, result.lobes))
    # A real patient counts twice.
    patients, examples = [*real, *real, *map(simulated_patient, SIMULATED_SEEDS)], []
    for number in range(options.trees):
        progress("Varying the trees", number / options.trees)
        examples.append(example_of(patients[number % len(patients)], rng))
    members = [fit_member(examples, options.steps, n, progress) for n in range(options.members)]
    write_members(options.output, members)


if __name__ == "__main__":
    main()
