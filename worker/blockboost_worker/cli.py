"""The `blockboost` command: picks a command, gathers its settings and turns mistakes into one line."""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn, get_args, get_origin

from blockboost import BlockBoostError
from blockboost_worker.runtime.logs import printable, report_failure

if TYPE_CHECKING:
    from blockboost_worker.settings.base import BaseSettings

COMMANDS = {
    "demo": "watch the worker find duplicates, on an embedded broker",
    "dedupe": "find the duplicates in a file",
    "train": "learn a model from records, with or without labels",
    "evaluate": "measure recall and precision against known matches",
    "explain": "show what a model uses, or why two records did or did not pair",
    "feed": "send a file's records to a topic",
    "check": "test the connection, rights and messages; commits nothing",
    "worker": "read records from Kafka and write pairs, exactly once",
    "hasher": "encode records into the journal that shards read",
    "resolver": "turn the pairs into entity ids and a topic without duplicates",
    "reshard": "change the number of shards",
    "retrain": "train on the live records, and activate the model if it passes the gate",
    "model": "list, activate or roll back an application's models",
}

EXIT_MISTAKE = 1
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BlockBoostError(f"{message} (see {self.prog} --help)")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        command, settings = parse(sys.argv[1:] if arguments is None else arguments, os.environ)
        _module(command).run(settings)
    except BlockBoostError as error:
        return _fail(str(error))
    except BrokenPipeError:
        # The reader has left, as `head` does. Python's last flush must not complain about it.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return 0


def parse(arguments: Sequence[str], environment: Mapping[str, str]) -> tuple[str, "BaseSettings"]:
    """The command that the arguments name, and its settings."""
    command = _top_parser().parse_args(arguments[:1] or ["--help"]).command
    schema = settings_class(command)
    given = vars(_command_parser(command, schema).parse_intermixed_args(arguments[1:]))
    config = given.pop("config") or environment.get("BLOCKBOOST_CONFIG")
    flags = {
        name: schema.parse(name, value) if isinstance(value, list) else value
        for name, value in given.items()
        if value not in (None, [])
    }
    from_file = schema.file_layer(Path(config), command, COMMANDS, _all_setting_names) if config else {}
    return command, schema.from_layers(from_file, schema.environment_layer(environment), flags)


def settings_class(command: str) -> type["BaseSettings"]:
    return _module(command).Settings


def _module(command: str) -> Any:
    return import_module(f"blockboost_worker.commands.{command}")


def _all_setting_names() -> set[str]:
    return {name for command in COMMANDS for name in settings_class(command).model_fields}


def _fail(message: str) -> int:
    report_failure(printable(" ".join(message.splitlines())))
    return EXIT_MISTAKE


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("blockboost", version("blockboost"))
        parser.exit()


def _top_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="blockboost",
        description="Find duplicate records in files and Kafka topics, without labels.",
        epilog="Start with `blockboost demo`. Each command has its own --help.",
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _command_parser(command: str, schema: type["BaseSettings"]) -> argparse.ArgumentParser:
    summary = COMMANDS[command]
    parser = _Parser(
        prog=f"blockboost {command}",
        usage=_usage(schema),
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog="Every setting is also a key of the --config file and a BLOCKBOOST_* variable.",
        allow_abbrev=False,
    )
    for name in schema.positional:
        count = "*" if schema.shape(name) == "list" else "?"
        parser.add_argument(name, nargs=count, metavar=name.upper(), help=_help(schema, name))
    optional = [name for name in schema.model_fields if name not in schema.positional]
    for name in sorted(optional, key=lambda name: not schema.model_fields[name].is_required()):
        how: dict[str, Any] = {"action": "append", "metavar": placeholder(schema, name)}
        if schema.shape(name) == "switch":
            how = {"action": argparse.BooleanOptionalAction}
        parser.add_argument(schema.label(name), dest=name, help=_help(schema, name), **how)
    parser.add_argument("--config", metavar="FILE.toml", help="Read settings from this file.")
    return parser


def _usage(schema: type["BaseSettings"]) -> str:
    required = [name for name, field in schema.model_fields.items() if field.is_required()]
    words = [name.upper() if name in required else f"[{name.upper()}]" for name in schema.positional]
    flags = [name for name in required if name not in schema.positional]
    words += [f"{schema.label(name)} {placeholder(schema, name)}" for name in flags]
    return " ".join(["%(prog)s", *words, "[options]"])


def placeholder(schema: type["BaseSettings"], name: str) -> str:
    annotation = schema.model_fields[name].annotation
    if get_origin(annotation) is Literal:
        return "|".join(map(str, get_args(annotation)))
    if Path in (annotation, *get_args(annotation)):
        return "FILE"
    return {"list": "A,B", "table": "KEY=VALUE"}.get(schema.shape(name), name.upper())


def _help(schema: type["BaseSettings"], name: str) -> str:
    text, default = schema.model_fields[name].description or "", schema.default_text(name)
    if default:
        text += f" ({default})" if default == "required" else f" (default: {default})"
    return text.replace("%", "%%")
