"""The one exception that the module raises."""


class ExtractionError(RuntimeError):
    """The work could not be done, and the scene is as it was. The message says what to do."""
