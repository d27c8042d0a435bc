"""Score each way of drawing the lumen, on the scans that a model did not train on."""

from airway_mfn._settings import DEFAULTS, Settings
from held_out import classify, held_out, parser_for, print_head, print_row, score

BOUNDARIES = {
    "with the CRF": DEFAULTS,
    "without the CRF": Settings(crf=False),
    "physical wall": Settings(wall="physical"),
}


def main() -> None:
    cases, model = held_out(parser_for(__doc__).parse_args())
    print_head("Scan", "Boundary", "TD", "Dice", "precision")
    for case in cases:
        classified = classify(case.scan, model)
        for name, settings in BOUNDARIES.items():
            scores = score(classified.trace(model, settings), case)
            print_row([case.name, name, scores.td, scores.dice, scores.precision])


if __name__ == "__main__":
    main()
