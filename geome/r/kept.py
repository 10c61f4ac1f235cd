"""The Python objects that R's results refer to, each kept until R lets go of its token."""

import uuid
from collections.abc import Iterable
from typing import Any

from geome.io.r_values import plain

_objects: dict[str, Any] = {}


def keep(value: Any) -> str:
    """Give a token that no other process has given."""
    token = uuid.uuid4().hex
    _objects[token] = value
    return token


def holds(token: Any) -> bool:
    """Say whether this process still has the object."""
    return plain(token) in _objects


def get(token: Any) -> Any:
    """Give the object back."""
    return _objects[plain(token)]


def release(tokens: Iterable[str]) -> None:
    """Forget the objects that R has collected."""
    for token in tokens:
        _objects.pop(token, None)
