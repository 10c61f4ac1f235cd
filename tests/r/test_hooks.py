"""The rpy2 hooks, with R and without it."""

import os
import subprocess
import sys

import pytest


@pytest.mark.r
def test_hooks_in_an_embedded_r(run_rpy2, package_folder):
    assert "all checked" in run_rpy2("hooks.py", package_folder / "tests/testthat/helper-data.R")


def test_without_r_the_hooks_say_what_is_missing(tmp_path):
    code = "import geome; geome.simulate(genes=20); geome.r.attach()"
    environment = os.environ | {"PATH": str(tmp_path), "R_HOME": ""}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert "GeomeError: This needs R" in done.stderr


@pytest.mark.r
def test_the_examples_run(run_rpy2):
    run_rpy2("examples.py")
