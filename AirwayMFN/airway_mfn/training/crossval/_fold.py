"""One fold of a cross-validation: its model, and its scores on the patients held out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

from airway_mfn._progress import Progress
from airway_mfn._settings import Method, TrainingPlan, Variant
from airway_mfn.evaluation._joins import tree_in
from airway_mfn.io._archive import read_archive, write_archive
from airway_mfn.io._model_file import read_model
from airway_mfn.training._device import training_threads
from airway_mfn.training._train import TrainingData, train_model
from airway_mfn.training.crossval._trial import Trial, run_trial
from airway_mfn.training.crossval._variants import variant_of
from airway_mfn.training.labels._cases import Case, naming_case

KIND = "crossval"
FORMAT_VERSION = 1
# The networks are scored with belief propagation, which has no threshold to tune.
_BASELINES = (Method.SMOOTHING, Method.REGION_GROWING)


@dataclass(frozen=True)
class Fold:
    """Fold `number` of `count`. `held_out` are places among the cases."""

    number: int
    count: int
    held_out: Sequence[int]
    plan: TrainingPlan
    variants: tuple[Variant, ...]
    folder: Path

    @property
    def model_path(self) -> Path:
        return self.folder / f"fold-{self.number}.npz"

    @property
    def is_finished(self) -> bool:
        return self.model_path.exists() and not self._unscored()

    def run(self, device: str, threads: int, cases: Sequence[Case], progress: Progress) -> None:
        """Does only what the folder still lacks."""

        def report(stage: str, share: float) -> None:
            progress(f"Fold {self.number} of {self.count}: {stage}", share)

        with training_threads(threads):
            if not self.model_path.exists():
                data = TrainingData([c for i, c in enumerate(cases) if i not in self.held_out])
                train_model(data, self.plan, self.model_path, device, report, tuned=_BASELINES)
            model = read_model(self.model_path)
            true_tree = cache(lambda index: tree_in(cases[index].reference.lumen.to_image()))
            for index, variant in self._unscored():
                case = cases[index]
                report(f"Scoring {case.name}, {variant}", 0.0)
                with naming_case(f"{case.name}, {variant}"):
                    scan = variant_of(case, variant, self.plan.seed)
                    trial = run_trial(scan, case.reference, true_tree(index), model, device)
                path = self._trial_path(index, variant)
                write_archive(path, KIND, FORMAT_VERSION, {"scores": trial.scores}, trial.drawing)

    def trial(self, index: int, variant: Variant) -> Trial:
        header, drawing = read_archive(self._trial_path(index, variant), KIND, FORMAT_VERSION)
        return Trial(header["scores"], drawing)

    def _unscored(self) -> list[tuple[int, Variant]]:
        wanted = product(self.held_out, dict.fromkeys(self.variants))
        return [each for each in wanted if not self._trial_path(*each).exists()]

    def _trial_path(self, index: int, variant: Variant) -> Path:
        return self.folder / "trials" / f"{index}-{variant}.npz"
