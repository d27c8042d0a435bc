"""The one exception that stands for a fault in what the user gave."""


class InputError(ValueError):
    """A scan, mask, model, setting or folder cannot be used; the message says why."""


def is_out_of_memory(error: BaseException) -> bool:
    """ITK and torch say so only in the text of a `RuntimeError`."""
    signs = ("allocate memory", "bad_alloc", "bad allocation", "out of memory", "not enough memory")
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)


class NewerFormatError(InputError):
    """A later release wrote the file, which may well be sound."""
