"""The manual's examples run as they stand: its `python` blocks, and its `sh` blocks."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import pricerung
from tests.running import COMMAND, running_service

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def pages_with(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    scripts = {page.name: "\n".join(pattern.findall(page.read_text("utf-8"))) for page in PAGES}
    return [pytest.param(script, id=name) for name, script in scripts.items() if script]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    pricerung.simulate("demo").history.write_csv(tmp_path / "sales.csv")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("docs"), demo=True) as service:
        yield service


@pytest.mark.parametrize("script", pages_with("python"))
def test_python_examples_run(script, folder):
    exec(script, {})


@pytest.mark.skipif(not all(map(shutil.which, ("bash", "curl", "jq"))), reason="needs curl and jq")
@pytest.mark.parametrize("script", pages_with("sh"))
def test_shell_examples_run(script, folder, demo):
    script = script.replace("http://127.0.0.1:8000", demo.url).replace("uv run ", "")
    env = demo.env | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-euo", "pipefail", "-c", script]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
