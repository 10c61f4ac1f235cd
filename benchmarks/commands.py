"""The commands as users run them, start-up and report included. Run on an idle machine."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata
import pandas as pd
from common import REAL_DATA, core_seconds, local_mirror, report_ratio
from kernels import ORAL_GENES, oral_sized, plain_grid_seconds
from threadpoolctl import threadpool_limits

import geome
from geome.io.h5ad import write_pooled

GEOME = [str(Path(sys.executable).with_name("geome"))]
SHEET = REAL_DATA / "data" / "synovium" / "synovium.samples.csv"


def measure(*command):
    """Give a process's wall seconds, processor seconds and peak megabytes."""
    timer = ["/usr/bin/time", "--format", "%U %S %M", "--output", "usage"]
    start = time.perf_counter()
    subprocess.run([*timer, *map(str, command)], check=True, capture_output=True)
    wall = time.perf_counter() - start
    user, system, kilobytes = map(float, Path("usage").read_text().split())
    return wall, user + system, kilobytes / 1000


def show(work, *arguments):
    wall, _, megabytes = measure(*GEOME, *arguments)
    print(f"{work}: {wall:.1f} s, {megabytes:.0f} MB", flush=True)


def oral_grid():
    values, codes = data = oral_sized()
    labels = pd.DataFrame({"label": codes}, index=[f"s{i}" for i in range(len(codes))])
    write_pooled(anndata.AnnData(values, obs=labels), "grid.h5ad")
    sweep = [*GEOME, "sweep", "grid.h5ad", "--label", "label", "--kernels", "me", "--genes"]
    measure(*sweep, 5)  # compiles
    one, processor, _ = measure(*sweep, "1:100", "--workers", 1)
    two, _, megabytes = measure(*sweep, "1:100", "--workers", 2)
    with threadpool_limits(1):
        baseline = plain_grid_seconds(data, ORAL_GENES, sampled=20)
    report_ratio("Oral-sized ME grid, core-seconds", baseline, processor, 40)
    report_ratio("Two workers against one, seconds", one, two, 1.8)
    print(f"Peak memory with two workers: {megabytes:.0f} MB (target 1,000)", flush=True)


def everyday():
    pandas = min(measure(sys.executable, "-c", "import pandas")[0] for _ in range(5))
    helped = min(measure(*GEOME, "--help")[0] for _ in range(5))
    report_ratio("--help against importing pandas, seconds", pandas, helped, 1)
    measure(*GEOME, "demo")  # compiles
    show("demo", "demo")
    show("fetch, 2 series, empty cache", "fetch", "GSE55235", "GSE55457", "-o", "small.h5ad")
    show("fetch, 2 series, cached", "fetch", "GSE55235", "GSE55457", "-o", "small.h5ad")
    large = geome.simulate(studies=6, samples=200, genes=20_000)
    write_pooled(large[:1000].copy(), "large.h5ad")
    write_pooled(large[1000:].copy(), "new.h5ad")
    jobs = {
        "small": (SHEET, "RA=rheumatoid", "GSE55235"),
        "large": ("label", "a=case", "new.h5ad"),
    }
    for size, (label, rule, new) in jobs.items():
        data = f"{size}.h5ad"
        show(f"describe, {size}", "describe", data)
        show(f"label, {size}", "label", data, rule, "-o", f"{size}.csv")
        show(f"evaluate, {size}", "evaluate", data, "--label", label)
        show(f"evaluate with MAMA, {size}", "evaluate", data, "--label", label, "--method", "mama")
        show(f"train, {size}", "train", data, "--label", label)
        show(f"predict, {size}", "predict", f"{size}.geome", new)


def task_cost():
    """What one task costs a real scheduler and the client, which no number of workers can share."""
    from distributed import Client, LocalCluster

    data = geome.simulate(studies=1, samples=10, genes=50)
    with (
        LocalCluster(n_workers=0, dashboard_address=None, host="127.0.0.1") as cluster,
        Client(cluster) as client,
    ):
        cluster.scale(1)
        geome.evaluate(data, "label", client=client)
        # The scheduler and the client live in this process, and the worker does not.
        seconds = core_seconds(
            lambda: geome.evaluate(data, "label", method=["study"] * 200, client=client)
        )
    print(f"Scheduler and client together: {seconds / 2000 * 1000:.1f} ms a task")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (everyday, oral_grid, task_cost)}
    with local_mirror(), tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["GEOME_CACHE"] = folder
        for name in sys.argv[1:] or parts:
            parts[name]()
