"""The reference pages say what the code does."""

import re

import msgspec
import pytest

from blockboost_worker import cli
from blockboost_worker.stored.events import PairEvent, WithdrawEvent
from scripts.generate import ROOT, generated


def test_generated_files_are_up_to_date():
    stale = [path for path, content in generated().items() if (ROOT / path).read_text("utf-8") != content]
    assert not stale, "run `make generate`"


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_setting_is_described(command):
    assert all(field.description for field in cli.settings_class(command).model_fields.values())


@pytest.mark.parametrize("event", [PairEvent, WithdrawEvent])
def test_an_events_fields_are_listed_and_its_example_decodes(event):
    page = (ROOT / "docs/reference/events.md").read_text("utf-8")
    section = page.partition(f"\n## {event.__struct_config__.tag}\n")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `(\w+)`", section, re.M) == ["type", *event.__struct_fields__]
    assert msgspec.json.decode(re.search(r"```json(.*?)```", section, re.S)[1], type=event).sequence


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")], ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert all(f"({page.relative_to(ROOT).as_posix()})" in readme for page in ROOT.glob("docs/**/*.md"))
