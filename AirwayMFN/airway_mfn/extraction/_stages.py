"""Stages that declare the settings they read, and run again only when one of those changes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar

from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn.geometry._memory import return_freed_memory

Output = TypeVar("Output")


class Stage(Generic[Output]):
    """A method of settings. It sees only its own and its inputs', with defaults for the rest."""

    def __init__(self, compute: Callable[[Any, Settings], Output], reads: frozenset[str]) -> None:
        self._compute, self.reads = compute, reads

    def __get__(self, pipeline: Any, _kind: type) -> Callable[[Settings], Output]:
        return partial(self._output, pipeline)

    def _output(self, pipeline: Any, settings: Settings) -> Output:
        name, outputs = self._compute.__name__, pipeline.outputs
        own = replace(DEFAULTS, **{setting: getattr(settings, setting) for setting in self.reads})
        if name in pipeline.fixed:
            return pipeline.fixed[name]
        if name not in outputs or outputs[name][0] != own:
            outputs.pop(name, None)
            outputs[name] = own, self._compute(pipeline, own)
            return_freed_memory()
        return outputs[name][1]


def stage(
    *reads: str, after: Sequence[Stage[Any]] = ()
) -> Callable[[Callable[[Any, Settings], Output]], Stage[Output]]:
    return partial(Stage, reads=frozenset(reads).union(*(earlier.reads for earlier in after)))
