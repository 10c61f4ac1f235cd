"""The examples in the hooks' docstrings."""

import doctest

from geome.r import hooks

failed, attempted = doctest.testmod(hooks)
assert attempted
assert not failed
