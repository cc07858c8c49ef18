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
    page = (ROOT / "docs" / "events.md").read_text("utf-8")
    section = page.partition(f"\n## {event.__struct_config__.tag}\n")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `(\w+)`", section, re.M) == ["type", *event.__struct_fields__]
    assert msgspec.json.decode(re.search(r"```json(.*?)```", section, re.S)[1], type=event).sequence


def test_links_between_pages_lead_somewhere():
    broken = [
        f"{page.name}: {target}"
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert not broken
