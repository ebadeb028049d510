"""Draw the manual's pictures from the demo, and bring the output shown in the guides up to date.

    python docs/tools/refresh.py [pictures] [GUIDE.md ...]

It needs the `test` and `birdnet` extras, and `chromium` on the path.
"""

import io
import os
import shutil
import sys
import tempfile
import threading
from contextlib import chdir
from pathlib import Path

from guides import GUIDES, follow
from PIL import Image
from playwright.sync_api import sync_playwright

import dunnock
from dunnock.cli.demo.recordings import write_recordings
from dunnock.cli.demo.run import PICTURED, run_demo
from dunnock.review.folder import open_folder
from dunnock.review.review import Review
from dunnock.view.review.server import ReviewServer

PICTURES = GUIDES.parent / "pictures"


def save(png, name):
    """A palette makes a picture a third of the size."""
    Image.open(io.BytesIO(png)).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(
        PICTURES / f"{name}.png", optimize=True
    )


def draw_pictures():
    run_demo(Path())
    boxes = io.BytesIO()
    dunnock.plot(PICTURED, labels="results").savefig(boxes, format="png", dpi=110)
    save(boxes.getvalue(), "boxes")

    server = ReviewServer(Review(open_folder(Path("results"))))
    threading.Thread(target=server.run, daemon=True).start()
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, url, width, height in (
            ("report", Path("results/report.html").resolve().as_uri(), 1000, 1075),
            ("syntax", Path("syntax/syntax.html").resolve().as_uri(), 1000, 1035),
            ("review", server.url, 1360, 540),
        ):
            page.set_viewport_size({"width": width, "height": height})
            page.goto(url)
            if name == "review":
                page.wait_for_selector(".chosen")
            page.wait_for_timeout(5000)  # for the cards' pictures
            save(page.screenshot(), name)
    server.stop()


if __name__ == "__main__":
    os.environ["COLUMNS"] = "100"
    for wanted in sys.argv[1:] or ["pictures", *sorted(guide.name for guide in GUIDES.glob("*.md"))]:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            if wanted == "pictures":
                draw_pictures()
            else:
                (GUIDES / wanted).write_text(follow(wanted, write_recordings(Path())), encoding="utf-8")
