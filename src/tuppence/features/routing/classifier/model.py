"""A trained router: what it predicts, and its file, which is plain JSON."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from tuppence.config.home import Home
from tuppence.core.errors import ConfigError, describe_invalid
from tuppence.core.requests import Name, Strict
from tuppence.features.routing.classifier.arrays import Number
from tuppence.features.routing.classifier.features import features_of
from tuppence.features.routing.classifier.ridge import Predictor
from tuppence.features.routing.classifier.space import HINTS, Space, SparseRow

MAX_MODEL_BYTES = 50_000_000
CHARS_PER_TOKEN = 4
USUAL_OUTPUT_TOKENS = 300


class RouterModel(Strict):
    format: Literal["tuppence-router-1"]
    weak: Name
    strong: Name
    output_tokens: dict[Name, Annotated[Number, Field(ge=0)]]
    """The mean length of each model's answers, where it was recorded."""
    space: Space
    ease: Annotated[list[Predictor], Field(max_length=HINTS)]
    """How well the weaker and the stronger half of other recorded models do, if any. Hints to `heads`."""
    heads: dict[Name, Predictor]
    """For each model but the strong one: by how much it falls short of that one, and the chance that it does."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        widths = {len(head.weights) for head in (*self.ease, *self.heads.values())}
        if self.weak not in self.heads or self.strong in self.heads or widths != {self.space.width}:
            raise ValueError("its parts do not fit together")
        return self

    @property
    def models(self) -> list[str]:
        return [*self.heads, self.strong]

    def read(self, prompt: str) -> SparseRow:
        plain = self.space.row(features := features_of(prompt))
        return self.space.row(features, [head.predict(plain) for head in self.ease])

    def score(self, row: SparseRow) -> float:
        """What the strong model is expected to gain over the weak one."""
        return self.heads[self.weak].predict(row)

    def call_usd(self, prompt: str, usd_per_mtok: Mapping[str, tuple[float, float]]) -> dict[str, float]:
        """The likely cost of asking each model, from its prices for input and output."""
        read = len(prompt) / CHARS_PER_TOKEN
        return {
            name: (read * usd_in + self.output_tokens.get(name, USUAL_OUTPUT_TOKENS) * usd_out) / 1e6
            for name, (usd_in, usd_out) in usd_per_mtok.items()
        }

    def choose(self, row: SparseRow, call_usd: Mapping[str, float], miss_usd: float) -> str:
        """The model of least expected cost: that of its call, plus `miss_usd` for each answer that it loses."""
        # A line can dip below zero, but the strong model is by definition the one to beat.
        losses = {name: max(head.predict(row), 0) for name, head in self.heads.items()}
        return min(call_usd, key=lambda name: call_usd[name] + miss_usd * losses.get(name, 0))


def home_model(home: Home) -> Path:
    return home.path / "router.json"


def load_model(path: Path) -> RouterModel:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MODEL_BYTES + 1)
        if len(data) <= MAX_MODEL_BYTES:
            return RouterModel.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
        cause = f"it is over {MAX_MODEL_BYTES:,} bytes"
    except OSError as error:
        raise ConfigError(f"cannot read the router model {path}: {error.strerror}") from None
    except ValidationError as error:
        cause = describe_invalid(error.errors()[0])
    raise ConfigError(f"{path} is not a router model ({cause}); make one with `tuppence router train`")


def save_model(model: RouterModel, path: Path) -> None:
    """Whole or not at all, since a running service may be reading it."""
    draft = path.parent / f".router-{secrets.token_hex(4)}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(model.model_dump_json(), "utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from None
