import inspect
import re

import pytest
from sklearn.base import BaseEstimator

import geome
from geome.workflows.describing import Description

# The command and the layouts call these; the manual does not show them.
NOT_FOR_USERS = {"check_folder", "check_path", "sections"}


def public_calls():
    named = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (geome, geome.plot, geome.r)
        for name in module.__all__
    }
    for name, thing in (named | {"Description": Description}).items():
        is_class = inspect.isclass(thing)
        if issubclass(thing, BaseEstimator) if is_class else callable(thing):
            yield pytest.param(thing, id=name)
        for method, function in inspect.getmembers(thing, inspect.isroutine) if is_class else ():
            is_public = not method.startswith("_") and method not in NOT_FOR_USERS
            is_ours = (getattr(function, "__module__", None) or "").startswith("geome.")
            if is_public and is_ours and callable(function):
                yield pytest.param(function, id=f"{name}.{method}")


@pytest.mark.parametrize("call", list(public_calls()))
def test_each_public_call_documents_its_parameters_and_has_an_example(call):
    text = inspect.getdoc(call)
    section = re.search(r"(?s)Parameters\n-+\n(.*?)(\n\n\w+\n-|$)", text)
    heads = re.findall(r"(?m)^\S.*", section[1]) if section else []
    assert set(re.findall(r"\w+", " ".join(heads))) == set(inspect.signature(call).parameters) - {
        "self"
    }
    assert re.search(rf"(?m)^(>>>|\.\.\.) .*\b{call.__name__}\(", text)
