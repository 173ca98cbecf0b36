"""The examples and the commands in the docs run, and the outputs they show are current."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.paths import PENGUINS, ROOT

pytestmark = pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    )


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "tests" / "data", tmp_path / "tests" / "data")
    return tmp_path


def test_the_penguin_example_runs_and_its_outputs_are_current(copy):
    folder = copy / "examples" / "penguins"
    shutil.rmtree(folder / "built")
    _, module, sql, review = (
        shell(s, folder) for s in blocks(folder / "README.md", "sh")
    )
    for name in ("model.json", "predict.py", "predict.sql", "rules.txt"):
        kept = PENGUINS.parent / "built" / name
        assert (folder / "built" / name).read_bytes() == kept.read_bytes(), name
    assert module.startswith("Gentoo by rule")
    assert re.search(r"^Gentoo Gentoo 12\d$", sql, re.M)
    assert "otherwise" in review.lower()


def test_the_text_example_names_words_and_reports_each_class(copy):
    output = shell("python route_tickets.py", copy / "examples" / "text")
    scores = re.findall(r"^(?:account|billing|delivery) +\S+ +\S+ +(\S+)", output, re.M)
    assert len(scores) == 3 and min(map(float, scores)) > 0.9
    assert re.search(r"^(ELSE )?IF +[a-z]{2,} (>|<=) 0\.", output, re.M)


def test_the_readme_shows_real_output(copy):
    page = ROOT / "README.md"
    (command,) = re.findall(r"rulegen build examples/.*", blocks(page, "sh")[0])
    written = shell(command, copy) + shell("cat out/predict.py out/predict.sql", copy)
    shown = blocks(page, "text")[0] + blocks(page, "python")[0] + blocks(page, "sql")[0]
    lines = {line.strip() for line in written.splitlines()} | {"..."}
    assert [line for line in shown.splitlines() if line.strip() not in lines] == []
    (copy / "snippet.py").write_text(blocks(page, "python")[1], "utf-8")
    assert "Gentoo" in shell("python snippet.py", copy)


@pytest.mark.parametrize("page", ["training.md", "textbook.md"])
def test_the_commands_in_the_docs_run(page, copy):
    scripts = blocks(ROOT / "docs" / page, "sh")
    assert scripts and all(shell(script, copy) for script in scripts)


def test_links_between_pages_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 10
    assert [
        (page.name, link) for page, link in links if not (page.parent / link).exists()
    ] == []
