"""One tool's entry in the search index: its terms, its vectors, and the queries after which it worked."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tuppence.core.messages import ToolSpec
from tuppence.tools.search.embedder import Embedder, Vectors, unit
from tuppence.tools.search.words import spaced, split_name, terms

_MAX_CHARS = 2000
"""The most that is indexed of a description, and of the parameters. The model reads less than that."""
_MAX_CHOICES = 20
# How often a word counts, where one of the description counts once.
_NAME_COUNT, _PARAMETER_COUNT, _USE_COUNT = 2.0, 0.5, 0.25
_NAME_WEIGHT = 0.4
"""The weight of the name in a tool's vector, where its whole text weighs 1."""
_USES_WEIGHT, _USES_FOR_HALF = 4.0, 3
"""The weight that very many uses approach, and the number of uses that have half of it."""
_USED_LENGTH = 0.85
"""Queries resemble each other more than any description, so at full length used tools would crowd out the rest."""


@dataclass(slots=True)
class IndexEntry:
    spec: ToolSpec
    uses: Sequence[str]
    embedded: Mapping[str, Vectors] = field(default_factory=dict)
    """By text. Handed on to the entry that replaces this one, which then embeds only what is new."""
    vectors: Vectors | None = None
    """One from the description, and one with the uses too. A query takes the closer, so no use hides a tool."""

    def counts(self) -> dict[str, float]:
        server, name = split_name(self.spec.name)
        counts: defaultdict[str, float] = defaultdict(float)
        for text, count in (
            (name, _NAME_COUNT),
            (f"{server} {self.spec.description[:_MAX_CHARS]}", 1),
            (_parameters(self.spec), _PARAMETER_COUNT),
            (" ".join(self.uses), _USE_COUNT),
        ):
            for term in terms(text):
                counts[term] += count
        return counts

    def embed(self, embedder: Embedder) -> None:
        name = spaced(split_name(self.spec.name)[1])
        whole = f"{name}: {self.spec.description[:_MAX_CHARS]} {_parameters(self.spec)}".strip()
        self.embedded = {
            text: self.embedded[text] if text in self.embedded else embedder.embed([text])[0]
            for text in {whole, name, *self.uses}
        }
        described = unit(self.embedded[whole] + _NAME_WEIGHT * self.embedded[name])
        weight = _USES_WEIGHT / (len(self.uses) + _USES_FOR_HALF)
        used = described + weight * sum(self.embedded[use] for use in self.uses)
        self.vectors = np.stack([described, _USED_LENGTH * unit(used)])


def _parameters(spec: ToolSpec) -> str:
    return ", ".join(_each_parameter(spec.parameters.get("properties")))[:_MAX_CHARS]


def _each_parameter(properties: object) -> Iterator[str]:
    for name, schema in properties.items() if isinstance(properties, dict) else ():
        details = schema if isinstance(schema, dict) else {}
        enum = details.get("enum")
        choices = " ".join(map(str, enum[:_MAX_CHOICES])) if isinstance(enum, list) else ""
        yield f"{spaced(name)}: {details.get('description', '')} {choices}".strip()
