"""The keys of a config, found by walking its schema."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from tuppence.config.schema import Config
from tuppence.core.messages import Json

NAME = "NAME"
"""The placeholder, in a key's path, for a name that the user chooses or an index in a list."""


@dataclass(frozen=True, slots=True)
class ConfigKey:
    path: tuple[str, ...]
    section: type[BaseModel]
    """The model that declares it."""

    def __str__(self) -> str:
        return ".".join(self.path)

    @property
    def field(self) -> FieldInfo:
        return self.section.model_fields[self.path[-1]]

    def is_at(self, location: Sequence[int | str]) -> bool:
        return len(location) == len(self.path) and all(
            own in (NAME, part) for own, part in zip(self.path, location, strict=True)
        )


def walk(section: type[BaseModel] = Config, above: tuple[str, ...] = ()) -> Iterator[ConfigKey]:
    """Each key, and then those below it."""
    for name, field in section.model_fields.items():
        yield (key := ConfigKey((*above, name), section))
        path = (*key.path, NAME) if get_origin(field.annotation) in (dict, tuple) else key.path
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from walk(inner, path)


def declared_defaults(section: type[BaseModel] = Config) -> Json:
    """The schema's defaults as nested mappings, so that a user's config can be merged over them."""
    defaults: Json = {}
    for name, field in section.model_fields.items():
        if not field.is_required():
            value = field.get_default(call_default_factory=True)
            defaults[name] = dict(value) if isinstance(value, BaseModel) else value
        elif isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            defaults[name] = declared_defaults(field.annotation)
    return defaults


def sibling_keys(location: Sequence[int | str]) -> list[str]:
    """The keys that the schema allows in the same section as this one."""
    return [key.path[-1] for key in walk() if key.is_at((*location[:-1], key.path[-1]))]
