"""The failures that a user can act on. Each message is one line that names the file or setting and the cause."""

from collections.abc import Iterable
from difflib import get_close_matches


class DenoiserError(Exception):
    """A file or a run failed."""

    exit_status = 1


class UsageError(DenoiserError):
    """The request itself is wrong: an unknown name, a value out of range, options that contradict each other."""

    exit_status = 2


def unknown(what: str, name: str, valid: Iterable[str]) -> UsageError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    names = list(valid)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"
    return UsageError(f"unknown {what} '{name}': {hint}")
