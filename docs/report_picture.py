"""Remake report.png, the top of a report as the README shows it. Needs chromium on PATH.

python docs/report_picture.py synovium-evaluation/report.html
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

WIDTH, HEIGHT, SHARPNESS = 1100, 1338, 1.5

chromium = shutil.which("chromium") or sys.exit("Put chromium on PATH.")
with tempfile.TemporaryDirectory() as folder:
    screenshot = Path(folder) / "screenshot.png"
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={folder}",
        f"--window-size={WIDTH},{HEIGHT}",
        f"--force-device-scale-factor={SHARPNESS}",
        f"--screenshot={screenshot}",
    ]
    subprocess.run([chromium, *flags, Path(sys.argv[1]).resolve().as_uri()], check=True)
    with Image.open(screenshot) as image:
        few_colours = image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
        few_colours.save(Path(__file__).with_name("report.png"), optimize=True)
