"""The error that geome raises for bad input."""

from collections.abc import Iterable


class GeomeError(ValueError):
    """Input that geome cannot use. The message says which item, why, and what to do."""


class Damaged(GeomeError):
    """A file is cut short or garbled, so another download may mend it."""


def incomplete(name: str, sign: str) -> Damaged:
    """Make the error for a file that stops early."""
    return Damaged(f"{name} is incomplete: {sign}. Download it again.")


def name_some(items: Iterable[object], most: int = 5) -> str:
    """List the first few items for a message.

    >>> name_some("abcd", most=2)
    'a, b and 2 more'
    """
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
