"""The examples in the hooks' docstrings."""

import doctest

from geome.r import hooks

if __name__ == "__main__":
    failed, attempted = doctest.testmod(hooks)
    assert attempted
    assert not failed
