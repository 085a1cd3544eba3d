"""One request as the simulated provider saw it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from .billing import Tokens
from .prompt import Block, Json, turns


@dataclass(eq=False)
class Request:
    api: str
    headers: Mapping[str, str] = field(repr=False)
    """Looked up without regard to case."""
    body: Json = field(default_factory=dict, repr=False)
    model: str = ""
    max_output_tokens: int | None = None
    """The limit that is honoured: None if none was sent, or its field is ignored."""
    blocks: list[Block] = field(default_factory=list, repr=False)
    status: int | None = None
    """None until the response starts."""
    tokens: Tokens | None = None
    """None unless it was billed."""
    cost_usd: Decimal = Decimal(0)
    rejected: str | None = None
    """Why the provider refused it. A scripted `Status` is not a rejection."""
    route: str = "ordinary"
    """Or `batch`, `background_2h` or `background_8h`."""
    at: float = 0
    """When it was run, by the provider's clock."""

    @property
    def streamed(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def prompt_tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    @property
    def system(self) -> str:
        return "\n\n".join(block.text for block in self.blocks if block.role == "preamble")

    @property
    def tools(self) -> list[str]:
        return [block.name for block in self.blocks if block.kind == "tool"]

    @property
    def search_limit(self) -> int | None:
        """How often the provider may search the web for this request. None is no limit."""
        for block in self.blocks:
            if block.kind == "tool" and str(block.data.get("type")).startswith("web_search"):
                limit: int | None = block.data.get("max_uses") or self.body.get("max_tool_calls")
                return limit
        return 0

    @property
    def user_texts(self) -> list[str]:
        return [block.text for block in self.blocks if (block.role, block.kind) == ("user", "text")]

    @property
    def tool_results(self) -> list[str]:
        return [block.text for block in self.blocks if block.kind == "result"]

    @property
    def images(self) -> list[Json]:
        """Each as the protocol writes it."""
        return [image for block in self.blocks for image in block.images]

    @property
    def step(self) -> int:
        """The number of assistant turns in the history."""
        return sum(turn[0].role == "assistant" for turn in turns(self.blocks))

    @property
    def is_probe(self) -> bool:
        """Whether Tuppence only asks if the model answers again, after calls that went unanswered."""
        return self.user_texts == ["Ready?"] and not self.tools

    def extends(self, earlier: "Request") -> bool:
        """Whether this is `earlier` with nothing changed but appended messages and moved cache marks."""
        kept, added = self.blocks[: len(earlier.blocks)], self.blocks[len(earlier.blocks) :]
        same = [block.identity for block in kept] == [block.identity for block in earlier.blocks]
        return same and all(block.in_messages for block in added)
