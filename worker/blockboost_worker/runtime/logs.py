"""Logs on standard error: readable on a terminal, and elsewhere one JSON object per line."""

import json
import logging
import sys
from datetime import UTC, datetime


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def start_logging() -> None:
    handler = logging.StreamHandler()
    if sys.stderr.isatty():
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S"))
    else:
        handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    # Libraries stay at warnings: the registry's HTTP client would log every request with its address.
    logging.getLogger("blockboost_worker").setLevel(logging.INFO)
    sys.excepthook = lambda *error: logging.getLogger("blockboost").critical("Crashed", exc_info=error)


def printable(text: str) -> str:
    """Field names come from the data, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def report_failure(message: str) -> None:
    """A command's last line, in the form that its other lines have."""
    if any(isinstance(handler.formatter, JsonFormatter) for handler in logging.root.handlers):
        logging.getLogger("blockboost").error(message)
    else:
        print(f"blockboost: {message}", file=sys.stderr)
