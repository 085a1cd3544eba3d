"""The bill of recorded runs as they were, and then with each saving in turn."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

from tuppence.config.loader import load_config
from tuppence.config.resolver import resolve_model
from tuppence.config.schema import Config
from tuppence.config.settings import Model
from tuppence.core.calls import Prompt, Usage
from tuppence.core.errors import InvalidRequest, suggest
from tuppence.core.messages import Message, ToolResult, UserMessage
from tuppence.core.money import show_usd, to_usd
from tuppence.replay.bill import InputBill
from tuppence.replay.effects import Effects
from tuppence.replay.player import Player, ReplaySetup
from tuppence.replay.reader import NOT_RECORDED, Recording
from tuppence.replay.report import BASELINE, STAGES, ReplayReport, ReplayStage, RunReport
from tuppence.task.prompt.reveal import likely_count
from tuppence.tools.agent_tools import ask_tool
from tuppence.tools.base import Tool
from tuppence.tools.search.index import ToolIndex
from tuppence.tools.toolset import pack

SAVINGS = ("large_results", "duplicate_read", "compaction")


def priced_model(config: Config, name: str | None) -> Model:
    """With no name, the first of the packaged standard tier."""
    if name is None:
        config = load_config(None)
        name = config.tiers["standard"][0]
    if name not in config.models:
        raise InvalidRequest(f"--model: the config has no model {name!r}; {suggest(name, config.models)}")
    try:
        model = resolve_model(name, config, {})
    except ValueError as error:
        raise InvalidRequest(str(error)) from None
    if not model.price.rates(0, datetime.now(UTC)).input:
        raise InvalidRequest(f"--model: {name} charges nothing for input, so there is no bill to compare")
    return model


class Comparison:
    """Runs are taken to follow each other closely enough for a shared prefix to stay in the cache."""

    def __init__(self, config: Config, model: Model) -> None:
        self._config, self._model, self._now = config, model, datetime.now(UTC)
        self._index = ToolIndex(config.search.model_copy(update={"model": None}))
        self._prefixes: set[int] = set()
        self._bills: Counter[str] = Counter()
        self._runs: list[RunReport] = []

    def add(self, recording: Recording, by_use: Counter[str]) -> None:
        """`by_use` counts each tool's calls, to rank the tools as the writer of a profile would."""
        setup = self._setup(recording, by_use)
        recorded, cold = self._new_bill(), self._new_bill()
        for prompt in _as_recorded(recording):
            recorded.send(prompt)
        bills = {"no_cache": recorded.uncached_nanousd, BASELINE: recorded.nanousd}

        prefix = hash(repr((recording.system, [tool.spec for tool in setup.toolset.tools.values()])))
        is_warm, effects, spent = prefix in self._prefixes, Effects(recording, self._config), []
        self._prefixes.add(prefix)
        for count, name in enumerate(("shared_prefix", *SAVINGS)):
            bill = self._new_bill(is_warm)

            def send(
                prompt: Prompt, targets: Iterable[InputBill] = (bill,) if count else (cold, bill)
            ) -> Usage:
                return [each.send(prompt) for each in targets][-1]

            player = Player(recording, replace(setup, config=self._without(SAVINGS[count:])), send)
            for turn, prompt in player.play():
                if name == SAVINGS[-1]:
                    effects.see(turn, prompt, player.state)
                    spent.append(bill.nanousd)
            bills[name] = bill.nanousd
        self._bills.update(bills, our_prompt=cold.nanousd)
        self._runs.append(_run_report(player, effects, recorded.nanousd, spent))

    def report(self, problems: list[str]) -> ReplayReport:
        bills, runs = self._bills, self._runs
        stages = [
            ReplayStage(name=name, label=label, usd=to_usd(bills[name]), ratio=bills[name] / bills[BASELINE])
            for name, label in STAGES.items()
        ]
        out_of_view = sum(run.calls_out_of_view for run in runs) / max(1, sum(run.calls for run in runs))
        return ReplayReport(
            prices=self._prices(),
            stages=stages,
            ratio=stages[-1].ratio,
            out_of_view_share=out_of_view,
            runs=runs,
            problems=problems,
        )

    def _setup(self, recording: Recording, by_use: Counter[str]) -> ReplaySetup:
        prompt = self._config.prompt
        specs = sorted(recording.tools, key=lambda spec: -by_use[spec.name])
        tools = {spec.name: Tool(spec, None) for spec in specs}
        toolset = pack(tools, [*tools], prompt.resident_tools)
        if tools:
            toolset = toolset.with_resident(ask_tool())
        likely = [name for name in toolset.deferred if name in tools]
        most = likely_count(toolset, prompt.revealed_tools)
        if len(likely) > most:
            self._index.update(specs)
            likely = [name for name, _ in self._index.search(recording.request, likely, most)]
        return ReplaySetup(self._config, self._model, toolset, likely, self._now)

    def _new_bill(self, prefix_is_warm: bool = False) -> InputBill:
        return InputBill(self._model, self._now, prefix_is_warm)

    def _without(self, savings: Iterable[str]) -> Config:
        return self._config.model_copy(
            update={"policies": self._config.policies | dict.fromkeys(savings, "off")}
        )

    def _prices(self) -> str:
        rates = self._model.price.rates(0, self._now)
        return (
            f"{self._model.name}: {show_usd(Decimal(rates.input) / 10**6)} a million tokens, "
            f"cache writes at {rates.cache_write / rates.input:.3g} and reads at {rates.cache_read / rates.input:.3g}"
        )


def _as_recorded(recording: Recording) -> Iterable[Prompt]:
    messages: list[Message] = [UserMessage(recording.request)]
    for turn in recording.turns:
        yield Prompt(recording.system, tuple(messages), recording.tools, cache=True)
        messages.append(turn.message)
        messages += (
            ToolResult(call.id, turn.results.get(call.id, NOT_RECORDED)) for call in turn.message.tool_calls
        )
        messages += map(UserMessage, turn.said)


def _run_report(
    player: Player, effects: Effects, baseline_nanousd: int, spent_nanousd: list[int]
) -> RunReport:
    stopped_after, reason = effects.stop or (None, None)
    return RunReport(
        id=effects.recording.id,
        steps=len(spent_nanousd),
        baseline_usd=to_usd(baseline_nanousd),
        usd=to_usd(spent_nanousd[-1]),
        ratio=spent_nanousd[-1] / baseline_nanousd,
        compactions=player.compactions,
        searches=player.searches,
        calls=effects.calls,
        calls_out_of_view=effects.calls_out_of_view,
        facts=len(effects.facts),
        facts_lost=sorted(effects.lost_facts),
        stopped_after=stopped_after,
        stop_reason=reason,
        stop_saves_usd=to_usd(spent_nanousd[-1] - spent_nanousd[(stopped_after or 0) - 1]),
    )


def compare(
    recordings: Sequence[Recording], config: Config, model: Model, problems: list[str]
) -> ReplayReport:
    by_use = Counter(
        call.name for run in recordings for turn in run.turns for call in turn.message.tool_calls
    )
    comparison = Comparison(config, model)
    for recording in recordings:
        comparison.add(recording, by_use)
    return comparison.report(problems)
