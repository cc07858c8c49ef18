"""Settings come from a TOML file, then `BLOCKBOOST_*` variables, then flags; the later wins."""

import json
import tomllib
import types
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field

from blockboost import BlockBoostError, TrainingOptions
from blockboost.errors import validated

VARIABLE_PREFIX = "BLOCKBOOST_"

Shape = Literal["switch", "list", "table", "value"]
Layer = dict[str, Any]


class BaseSettings(BaseModel):
    """Each field of a subclass is a flag, a TOML key and an environment variable."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
        protected_namespaces=(),
    )

    positional: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def label(cls, name: str) -> str:
        """The setting as the command line spells it."""
        return name.upper() if name in cls.positional else "--" + name.replace("_", "-")

    @classmethod
    def shape(cls, name: str) -> Shape:
        return _shape(cls.model_fields[name].annotation)

    @classmethod
    def default_text(cls, name: str) -> str:
        """The default as a user would write it, and blank where it is nothing, off or empty."""
        field = cls.model_fields[name]
        if field.is_required():
            return "required"
        default = field.get_default(call_default_factory=True)
        if isinstance(default, timedelta):
            return f"{default.days}d" if not default.seconds else f"{default.total_seconds():g}s"
        if isinstance(default, bool):
            return "on" if default else ""
        return str(default) if default or default == 0 else ""

    @classmethod
    def from_layers(cls, *layers: Layer) -> Self:
        """Validate the layers as one. A later value replaces an earlier one, and tables merge."""
        return validated(cls, reduce(_merge, layers, {}), cls.label)

    @classmethod
    def parse(cls, name: str, texts: list[str]) -> Any:
        """Read a setting from text: lists as `a,b`, tables as `key=value`, and either as JSON."""
        shape = cls.shape(name)
        try:
            if shape == "list":
                return [item for text in texts for item in _parse_list(text)]
            if shape == "table":
                return {key: value for text in texts for key, value in _parse_table(text).items()}
        except ValueError:
            form = "a,b or a JSON list" if shape == "list" else "KEY=VALUE or a JSON object"
            raise BlockBoostError(f"{cls.label(name)} takes {form}") from None
        return texts[-1]

    @classmethod
    def environment_layer(cls, environment: Mapping[str, str]) -> Layer:
        """`BLOCKBOOST_TOP` sets `top`, and `BLOCKBOOST_KAFKA__ACKS` the key `acks` of the table `kafka`."""
        values: Layer = {}
        for variable, text in sorted(environment.items()):
            name, _, key = variable.removeprefix(VARIABLE_PREFIX).lower().partition("__")
            if variable.startswith(VARIABLE_PREFIX) and name in cls.model_fields and text:
                values = _merge(values, {name: {key: text} if key else cls.parse(name, [text])})
        return values

    @classmethod
    def file_layer(
        cls, path: Path, command: str, commands: Collection[str], all_names: Callable[[], set[str]]
    ) -> Layer:
        """Top-level keys serve every command that has them, and a `[command]` table serves one."""
        try:
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise BlockBoostError(f"{path} is not valid TOML: {error}") from None
        sections = {key for key in document if key in commands and isinstance(document[key], dict)}
        shared = _with_underscores({key: document[key] for key in document if key not in sections})
        own = _with_underscores(document[command]) if command in sections else {}
        _refuse_unknown(path, own, cls.model_fields)
        if shared.keys() - cls.model_fields.keys():
            _refuse_unknown(path, shared, all_names())
        return {
            name: cls.parse(name, [value]) if isinstance(value, str) else value
            for name, value in _merge(shared, own).items()
            if name in cls.model_fields
        }


class TrainingSettings(BaseSettings, TrainingOptions):
    """The library's training options, with `link` naming where a record's source is found."""

    link: str | None = Field(  # type: ignore[assignment]
        None, description="The column that names each record's source; only different sources pair."
    )

    def options(self, **overrides: Any) -> TrainingOptions:
        given = {
            name: getattr(self, name) for name in self.model_fields_set & TrainingOptions.model_fields.keys()
        }
        return TrainingOptions(**{**given, "link": bool(self.link), **overrides})


def _shape(annotation: Any) -> Shape:
    origin = get_origin(annotation) or annotation
    if origin in (Union, types.UnionType, Annotated):
        return _shape(get_args(annotation)[0])
    if origin is bool:
        return "switch"
    if origin in (list, tuple, set, frozenset):
        return "list"
    return "table" if origin in (dict, Mapping) else "value"


def _parse_list(text: str) -> list[Any]:
    if text.startswith("["):
        return list(json.loads(text))
    return [item.strip() for item in text.split(",") if item.strip()]


def _parse_table(text: str) -> Layer:
    if text.startswith("{"):
        return dict(json.loads(text))
    key, value = text.split("=", 1)
    return {key.strip(): value}


def _merge(earlier: Layer, later: Layer) -> Layer:
    merged = earlier | later
    for key in earlier.keys() & later.keys():
        if isinstance(earlier[key], dict) and isinstance(later[key], dict):
            merged[key] = _merge(earlier[key], later[key])
    return merged


def _with_underscores(table: Layer) -> Layer:
    return {key.replace("-", "_"): value for key, value in table.items()}


def _refuse_unknown(path: Path, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hint = "".join(f"; did you mean {near}?" for near in get_close_matches(name, known, n=1))
            raise BlockBoostError(f"{path}: there is no setting {name}{hint}")
