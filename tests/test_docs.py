"""The commands and examples in the README and docs/.

`sh` blocks run on the local lab. `console` blocks need other hardware or files, so their commands
are only parsed.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from docs import generate

from pollbench.cli.main import app
from pollbench.scenarios.framework.table import SCENARIOS
from tests.needs import need_root

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# So that a sweep is brief, and comes out valid on a noisy machine.
SHORT = {"duration": "50ms", "warmup": "10ms", "repeats": "2", "retries": "20"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page, language):
    lines = "".join(blocks(page, language)).replace("\\\n", " ").splitlines()
    if language == "console":
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    found = []
    for line in lines:
        words = shlex.split(line, comments=True)
        words = words[: next((at for at, word in enumerate(words) if word in (">", "|")), None)]
        found += [words] if words else []
    return found


def pages_with(*languages):
    having = [page for page in PAGES if any(blocks(page, language) for language in languages)]
    return pytest.mark.parametrize("page", having, ids=lambda page: page.name)


def shortened(words):
    """Whole campaigns have tests of their own, so here they are only planned."""
    if words[0] not in ("run", "tune") or "--dry-run" in words:
        return words
    if words[0] == "run" and words[1] in SCENARIOS.keys() - {"sweep"} and "--out" not in words:
        return [*words, "--dry-run"]
    given = {word.partition("=")[0] for word in words}
    return [*words, *(f"--set={key}={value}" for key, value in SHORT.items() if key not in given)]


@pages_with("sh")
def test_the_commands_run(page, cli, quick, tmp_path, monkeypatch):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    monkeypatch.chdir(tmp_path)
    for program, *words in commands(page, "sh"):
        if program == "make":
            subprocess.run(["make", "-C", ROOT, "--dry-run", *words], check=True)
        else:
            assert Path(program).name == "pollbench", f"put {program} in a console block"
            if "dut=socket" in words:
                need_root("make the veth link")
            # Whether tune's objectives can be met depends on the machine's noise.
            cli(*shortened(words), status=(0, 1) if words[0] == "tune" else 0)


@pages_with("console")
def test_the_commands_for_other_labs_name_real_options_and_keys(page):
    for program, *words in commands(page, "console"):
        if Path(program).name != "pollbench" or words[0].startswith("-"):
            continue
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        own = words[: words.index("--")] if "--" in words else words
        options = {name for param in command.params for name in param.opts + param.secondary_opts}
        assert {word.partition("=")[0] for word in own if word.startswith("--")} <= options
        if command.name == "run" and not words[0].endswith(".py"):
            keys = {words[at + 1].partition("=")[0] for at, w in enumerate(words) if w == "--set"}
            assert keys <= SCENARIOS[words[0]].params().keys()


def test_the_python_example_runs(quick, tmp_path):
    scenario, program = blocks(ROOT / "docs/scenarios.md", "python")
    assert scenario == (ROOT / "docs/examples/frame_sizes.py").read_text()
    patient = program.replace("repeats=2", "repeats=1, duration='50ms', retries=20")
    printed = subprocess.check_output([sys.executable, "-c", patient], cwd=tmp_path, text=True)
    assert re.search(r"^metronome +\d\.\d+$", printed, re.MULTILINE)


@pytest.mark.parametrize("page", generate.PAGES)
def test_the_references_are_as_the_code_would_write_them(page):
    written = "\n".join(generate.PAGES[page]()) + "\n"
    assert (ROOT / "docs" / page).read_text() == written, "run `make docs`"


def test_troubleshooting_quotes_real_messages():
    folders = ("analysis", "cli", "dataplane", "playbooks", "scenarios", "testbed")
    paths = (p for name in folders for p in (ROOT / name).rglob("*") if p.suffix in (".py", ".c"))
    code = re.sub(r'"\s+f?"', "", "".join(path.read_text() for path in paths))
    quoted = re.findall(r"^\| `(.*?)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    assert quoted and [message for message in quoted if message not in code] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
