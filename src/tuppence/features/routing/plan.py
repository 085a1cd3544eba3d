"""A task's kind, limits and need of tools, decided once when it is accepted."""

import re

from tuppence.config.loader import is_packaged
from tuppence.config.schema import Config
from tuppence.core.errors import InvalidRequest, suggest
from tuppence.core.journal.events import Planned
from tuppence.core.money import to_nanousd
from tuppence.core.requests import Effort, TaskRequest
from tuppence.features.routing.signals import strong_signals
from tuppence.task.config import ProfileConfig
from tuppence.task.keywords import ends_of, found_in
from tuppence.task.later import asks_for_later
from tuppence.task.limits import BACKSTOP_STEPS, TASKS_A_DAY
from tuppence.task.profiles import effective_profile, match_profile
from tuppence.tools.memory import mentions_memory

_FILE_NAME = re.compile(
    r"\b[\w-]+\.(?:txt|md|csv|tsv|json|ya?ml|toml|py|js|ts|html|xml|log|pdf|docx?|xlsx?)\b"
)


def plan_task(request: TaskRequest, config: Config, has_skills: bool = False) -> Planned:
    mode = config.mode("profile_match")
    match = match_profile(request, config) if request.profile is None and mode != "off" else None
    matched = match[0] if match and mode == "on" else None
    profile = effective_profile(config, request.profile, matched)
    if profile is None:
        raise InvalidRequest(
            f"profile: there is no {request.profile!r}; {suggest(request.profile or '', config.profiles)}"
        )
    if request.kind is not None and request.kind not in config.kinds:
        raise InvalidRequest(f"kind: there is no {request.kind!r}; {suggest(request.kind, config.kinds)}")

    ends = ends_of(request.prompt)
    if stated := request.kind or profile.kind:
        name, reason = stated, f"the {'caller' if request.kind else 'profile'} chose the kind {stated}"
    else:
        name, reason = guess_kind(ends, config)
    kind = config.kinds[name]
    config.refine.preset(request.preset, name)

    if request.verify and profile.tools is not None and "Bash" not in profile.tools:
        raise InvalidRequest("verify: it runs a command, which needs a profile that has Bash, such as `code`")
    has_goals = any(goal.has_marker for goal in (*request.goals, *profile.goals))
    if profile.tools is not None:
        needs_tools = bool(profile.tools)
    elif request.workspace or request.verify or has_goals:
        needs_tools = True
    elif stated and kind.text:
        needs_tools = False
    else:
        # A guess must not take away tools that the task may need.
        needs_tools = (
            bool(config.tools.python or config.mcp_servers or config.web.search.api or has_skills)
            or name in ("tool", "search")
            or _suggests_action(ends, request, config)
        )
    max_steps = request.max_steps or profile.max_steps or (kind.max_steps if stated else None)
    stated_usd = profile.budget_usd if request.budget_usd is None else request.budget_usd
    budget, ceiling = to_nanousd(kind.budget_usd if stated_usd is None else stated_usd), None
    if stated_usd is None and not stated and is_packaged(config, name, "budget_usd"):
        ceiling = to_nanousd(config.budget.daily_usd) // TASKS_A_DAY
        budget = min(budget, ceiling)
    may_remember = not (stated or request.checks or request.batch) and mentions_memory(ends)
    text_only = profile.tools == () or (kind.text and not needs_tools and not may_remember)
    if text_only:
        match = matched = None  # Its words are the subject of the text, and not a line of work.
    return Planned(
        kind=name,
        max_steps=max_steps or BACKSTOP_STEPS,
        budget_nanousd=budget,
        text_only=text_only,
        needs_tools=needs_tools,
        reason=f"{reason}; {match[1]}" if match and matched else reason,
        profile=matched,
        shadow_match=match[1] if match and not matched else None,
        signs=strong_signals(ends, config.router),
        kind_guessed=not stated,
        steps_stated=max_steps is not None,
        ceiling_nanousd=ceiling,
        effort=_effort(request, profile, name, bool(stated), config),
        effort_stated=request.effort is not None,
        has_evidence=request.verify is not None or (has_goals and config.mode("evaluator") == "on"),
        own_budget=stated_usd is not None or not is_packaged(config, name, "budget_usd"),
        own_steps=bool(request.max_steps or profile.max_steps)
        or (bool(stated) and not is_packaged(config, name, "max_steps")),
        stays_local=(request.tier or profile.tier or kind.tier) == "local",
    )


def guess_kind(text: str, config: Config) -> tuple[str, str]:
    """The kind whose keywords weigh most. A phrase outweighs any two words, and a tie goes to the roomier kind."""
    found = {name: found_in(text, kind.keywords) for name, kind in config.kinds.items()}
    weights = {name: sum(3 if " " in word else 1 for word in words) for name, words in found.items()}
    best = max(weights, key=lambda name: (weights[name], config.kinds[name].budget_usd))
    if not weights[best]:
        return "general", "no keyword matched, so the kind is general"
    return best, f"the kind {best} was guessed from {', '.join(map(repr, found[best]))}"


def _effort(
    request: TaskRequest, profile: ProfileConfig, kind: str, is_stated: bool, config: Config
) -> Effort | None:
    """A guessed kind is no evidence that the work needs more thought. None leaves it to `loop.thinking_tokens`."""
    of_kind, has_tokens = config.kinds[kind].effort, config.loop.thinking_tokens is not None
    if is_packaged(config, kind, "effort") and (has_tokens or not is_stated):
        of_kind = None
    return request.effort or profile.effort or of_kind or (None if has_tokens else "low")


def _suggests_action(text: str, request: TaskRequest, config: Config) -> bool:
    attached = {file.name.lower() for file in request.files}
    # In a message that is to be labelled, "delete my account" is no order.
    is_labelling = any(check.type == "labels" for check in request.checks)
    orders = not is_labelling and bool(found_in(text, config.action_words + config.kinds["tool"].keywords))
    orders = orders or (not is_labelling and not request.batch and asks_for_later(text, clearly=True))
    return bool(orders or set(_FILE_NAME.findall(text)) - attached)
