"""Time the graph stages on one chest's probability image, and on ten of them stacked."""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from airway_mfn._settings import DEFAULTS
from airway_mfn._volume import Volume, bounding_box
from airway_mfn.extraction._assemble import span_graph
from airway_mfn.extraction._belief import node_beliefs
from airway_mfn.extraction._evidence import gather_evidence
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._refine import refine_graph
from airway_mfn.extraction._smoothing import smooth_branches
from airway_mfn.extraction._trachea import choose_trachea
from airway_mfn.io._images import read_volume
from airway_mfn.io._model_file import SHIPPED_MODEL, read_model
from held_out import Classified, classify, print_head, print_row

T = TypeVar("T")


def stage_costs(one: Classified, model: Model, copies: int) -> list[object]:
    box = bounding_box(one.probability.values > 0.5)
    cells: list[object] = []

    def stacked(volume: Volume) -> Volume:
        return volume.crop(box).with_values(np.tile(volume.values[box], (copies, 1, 1)))

    def timed(stage: Callable[[], T]) -> T:
        start = time.perf_counter()
        result = stage()
        cells.append(f"{time.perf_counter() - start:.2f}")
        return result

    chest, probability = replace(one.chest, hu=stacked(one.chest.hu)), stacked(one.probability)
    trachea = choose_trachea(chest.trachea_candidates, one.probability, marked=False)
    network, judge = model.network(DEFAULTS), model.belief
    assert judge is not None
    nodes = timed(lambda: smooth_branches(probability))
    evidence = timed(lambda: gather_evidence(chest, probability, nodes, trachea))
    edges = timed(lambda: refine_graph(evidence, network, DEFAULTS.layers))
    timed(lambda: node_beliefs(evidence, span_graph(evidence, edges), edges, judge))
    # Apart from the timing, which tracing would slow.
    tracemalloc.start()
    gather_evidence(chest, probability, nodes, trachea)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [len(nodes.mean), *cells, round(peak / 2**20)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path)
    model = read_model(SHIPPED_MODEL)
    one = classify(read_volume(parser.parse_args().scan), model)
    print_head("Nodes", "Smoothing, s", "Cues, s", "MFN, s", "Tree and belief, s", "Cues, MiB")
    for copies in (1, 3, 10):
        print_row(stage_costs(one, model, copies))


if __name__ == "__main__":
    main()
