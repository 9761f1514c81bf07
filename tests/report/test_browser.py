"""A report as a real browser lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from eigenspace.cli import main

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
PHONE, DESKTOP = 360, 1280

# A report runs no script, and a headless window cannot be as narrow as a phone. So frames are measured.
MEASURE = """
const box = element => element.getBoundingClientRect();
const isWithin = (a, b) =>
    a.left > b.left - 2 && a.right < b.right + 2 && a.top > b.top - 2 && a.bottom < b.bottom + 2;
onload = () => {
    document.querySelector("output").textContent = JSON.stringify([...Array(frames.length).keys()].map(i => {
        const page = frames[i].document, all = selector => [...page.querySelectorAll(selector)];
        return {
            overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
            figures: all("svg").map(box),
            texts: all("svg text").map(text => text.textContent),
            clipped: all("svg text").filter(text => !isWithin(box(text), box(text.closest("svg"))))
                .map(text => text.textContent),
            requests: frames[i].performance.getEntriesByType("resource").map(entry => entry.name),
        };
    }));
};
"""


def measure(report, folder):
    """What a phone and a desktop make of the page, and the browser's log."""
    frames = (
        f'<iframe width="{width}" height="800" srcdoc="{html.escape(report)}"></iframe>'
        for width in (PHONE, DESKTOP)
    )
    page = folder / "frames.html"
    page.write_text(
        f'<meta charset="utf-8"><output></output>{"".join(frames)}<script>{MEASURE}</script>', "utf-8"
    )
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    flags = [*QUIET.split(), *["--no-sandbox"] * is_root, f"--user-data-dir={folder / 'profile'}"]
    command = [BROWSER, *flags, "--enable-logging=stderr", "--dump-dom", page.as_uri()]
    done = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", errors="replace")
    return json.loads(html.unescape(re.search("<output>(.*?)</output>", done.stdout)[1])), done.stderr


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium on PATH")
def test_a_report_fits_a_phone_and_a_desktop_and_fetches_nothing(tmp_path):
    rng = np.random.default_rng(0)
    names = ["花弁の長さ", "a_very_long_name_" * 5, *"cdefgh"]
    table = pd.DataFrame(rng.normal(size=(1200, 8)) @ rng.normal(size=(8, 8)), columns=names)
    data, report = tmp_path / f"{'unbroken' * 8}.csv", tmp_path / "report.html"
    table.assign(kind=rng.choice(["one", "another"], 1200)).to_csv(data, index=False)
    assert main(["pca", str(data), "--label", "kind", "--report", str(report)]) == 0

    (phone, desktop), log = measure(report.read_text("utf-8"), tmp_path)

    # The page's own policy would stop a request before it was made, and say so in the log.
    assert "Content Security Policy" not in log
    for view, n_columns in ((phone, 1), (desktop, 2)):
        assert (view["overflow"], view["requests"], view["clipped"]) == (0, [], [])
        assert len(view["figures"]) == 7
        assert all(figure["width"] > 300 and figure["height"] > 180 for figure in view["figures"])
        assert len({figure["left"] for figure in view["figures"]}) == n_columns
        assert names[0] in view["texts"]
