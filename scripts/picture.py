"""Runs the demo and saves its last screen as docs/demo.svg: `python -m scripts.picture`."""

import io
import re
from unittest.mock import patch

from rich.console import Console
from rich.text import Text

from blockboost_worker import cli
from blockboost_worker.demo import show
from scripts.generate import ROOT

_WIDTH = 100


def main() -> None:
    screen = io.StringIO()
    with patch.object(
        show, "console", lambda: Console(file=screen, width=_WIDTH, force_terminal=True, highlight=False)
    ):
        cli.main(["demo"])
    lines = screen.getvalue().splitlines()
    last_pair = max(number for number, line in enumerate(lines) if "Duplicate:" in line)
    picture = Console(file=io.StringIO(), width=_WIDTH, record=True)
    picture.print(Text.from_ansi("\n".join(lines[last_pair:])))
    svg = picture.export_svg(title="blockboost demo")
    # The picture fetches no font from elsewhere.
    (ROOT / "docs" / "demo.svg").write_text(re.sub(r"@font-face \{.*?\}", "", svg, flags=re.S), "utf-8")


if __name__ == "__main__":
    main()
