"""The one exception that the module raises."""

from collections.abc import Iterator
from contextlib import contextmanager

from airway_mfn.bridge import InputError


class ExtractionError(RuntimeError):
    """The work could not be done, and the scene is as it was. The message says what to do."""


@contextmanager
def coreErrors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise ExtractionError(str(error)) from error
