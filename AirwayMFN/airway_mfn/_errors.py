"""The one exception that stands for a fault in what the user gave."""


class InputError(ValueError):
    """A scan, mask, model, setting or folder cannot be used; the message says why."""
