"""Score each way of drawing the lumen, on the scans that a model did not train on."""

from airway_mfn._settings import DEFAULTS, Settings, Wall
from held_out import held_out, parser_for, pipeline_on, print_head, print_row, score, traced

BOUNDARIES = {
    "with the CRF": DEFAULTS,
    "without the CRF": Settings(crf=False),
    "physical wall": Settings(wall=Wall.PHYSICAL),
}


def main() -> None:
    cases, model = held_out(parser_for(__doc__).parse_args())
    print_head("Scan", "Boundary", "TD", "Dice", "precision")
    for case in cases:
        pipeline = pipeline_on(case.scan, model)
        for name, settings in BOUNDARIES.items():
            scores = score(traced(pipeline, settings), case)
            print_row([case.name, name, scores.td, scores.dice, scores.precision])


if __name__ == "__main__":
    main()
