"""Score every method, and the CRF's switch, on the scans that a model did not train on."""

from dataclasses import astuple

from airway_mfn._settings import VARIANTS, Settings
from airway_mfn.learning._trial import CONTENDERS
from airway_mfn.learning._variants import variant_of
from held_out import classify, held_out, parser_for, print_head, print_row, score

BOUNDARIES = {
    "without the CRF": Settings(crf=False),
    "physical wall": Settings(wall="physical"),
    "spheres": Settings(lumen="spheres"),
}


def main() -> None:
    cases, model = held_out(parser_for(__doc__).parse_args())
    print_head("Scan", "Method", "d_FP", "d_FN", "d_err", "TD", "BD", "Dice", "precision", "extra")
    for case in cases:
        for variant in VARIANTS:
            classified = classify(variant_of(case, variant, 0), model)
            for name, settings in (
                CONTENDERS | (BOUNDARIES if variant == "original" else {})
            ).items():
                row = astuple(score(classified.trace(model, settings), case))
                print_row(
                    [f"{case.name}, {variant}", name, *(f"{mm:.3f}" for mm in row[:3]), *row[3:]]
                )


if __name__ == "__main__":
    main()
