"""How long work reports what it is doing."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with a stage's name and the share of that stage that is done, from 0 to 1."""


def silent(stage: str, share: float) -> None:
    """Report nothing."""
