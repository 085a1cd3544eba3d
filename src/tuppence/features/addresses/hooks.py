"""Collects what a task, its parents and its subagents have read, and checks a call's URLs and queries against it."""

import json
import os

from tuppence.core.journal.events import ToolFinished
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import Json, ToolCall
from tuppence.features.addresses.policy import (
    TextsRead,
    addresses_in,
    is_web_search,
    strings_in,
    why_ask,
    why_ask_about_query,
)
from tuppence.providers.fields import arguments_object
from tuppence.store.journal import Journal
from tuppence.task.context import WithTools
from tuppence.task.profiles import profile_of
from tuppence.task.situation import Intent
from tuppence.task.trust import facts_shown, lineage_of
from tuppence.task.verdicts import Ask
from tuppence.tools.memory import FORGET

WEB_FETCH = "WebFetch"


def check_urls(task: WithTools, intent: Intent) -> Ask | None:
    """For WebFetch, and for any of the operator's tools that is given an address."""
    if intent.name == WEB_FETCH:
        urls = [intent.arguments["url"].strip()]
    elif intent.name not in task.catalogue.registry.custom or not (urls := addresses_in(intent.arguments)):
        return None
    texts = _TextCollector(task).texts
    return next((Ask(reason, "address") for url in urls if (reason := why_ask(url, texts))), None)


def check_query(task: WithTools, intent: Intent) -> Ask | None:
    if intent.name not in task.catalogue.registry.custom or not is_web_search(intent.name):
        return None
    texts = _TextCollector(task).texts
    texts.public.append(
        json.dumps(intent.tool.spec.parameters, ensure_ascii=False)
    )  # The names of its options.
    reason = why_ask_about_query(strings_in(intent.arguments), texts)
    return Ask(reason, "address") if reason else None


class _TextCollector:
    """Covers parents and subagents too, since briefs and reports pass on what they have read."""

    def __init__(self, task: WithTools) -> None:
        self.texts = TextsRead([profile_of(task).instructions])
        self._task, self._journal = task, Journal(task.db)
        self._written: list[str] = []
        self._has_changed_files = False
        self._own_files: set[str] = set()
        lineage = lineage_of(task)
        # Words that an agent scheduled are no more the user's than a subagent's brief is.
        if author := self._journal.row(lineage[0].id)["author_id"]:
            lineage.insert(0, task.state_of(author))
        root = lineage[0]
        attached = [file.content for state in lineage for files in state.files.values() for file in files]
        self.texts.user_messages += (root.opening.request.prompt, *(text for _, text in root.said))
        self.texts.given += attached
        self.texts.files += attached
        self.texts.facts += (block for state in lineage for block in facts_shown(state))
        self.texts.given += self.texts.facts
        # A payload, or what a watch found, is as much a stranger's as a page is.
        self.texts.has_read_a_page = any(
            state.request.files and not state.origin.is_person for state in lineage
        )
        query = "SELECT id FROM tasks WHERE parent_id IN (SELECT value FROM json_each(?))"
        for (below,) in task.db.execute(query, (json.dumps(root.turns[:-1]),)).fetchall():
            if theirs := self._journal.subagent(below):
                self._add(theirs)
        for state in lineage:
            self._add(state)

    def _add(self, state: TaskState) -> None:
        subagents = {each.call_id: each.task_id for each in state.subagents.values()}
        for step in state.all_steps:
            for call in step.message.tool_calls:
                if result := step.results.get(call.id):
                    self._add_result(call, result)
                    if (below := subagents.get(call.id)) and (theirs := self._journal.subagent(below)):
                        self._add(theirs)

    def _add_result(self, call: ToolCall, result: ToolFinished) -> None:
        texts, name, arguments = self.texts, result.tool, arguments_object(call.arguments)
        self._written += (value for value in arguments.values() if isinstance(value, str) and "://" in value)
        self._has_changed_files |= name in ("Write", "Edit", "Bash")
        if result.status == "refused" or result.bad_call:
            return
        if name == "Write" and result.status == "ok":
            self._own_files.add(self._in_workspace(arguments["file_path"]))
        elif name == WEB_FETCH or (name in self._task.catalogue.registry.custom and addresses_in(arguments)):
            texts.has_read_a_page = True
            texts.given.append(result.content)
            texts.public += [result.content] * (name == WEB_FETCH)
        elif name in self._task.catalogue.registry.custom and is_web_search(name):
            texts.has_read_a_page = True
            texts.given.append(self._without_echoes(result.content))
            texts.public += (result.content, strings_in(arguments))
        elif name == FORGET:
            texts.facts.append(result.content)
        elif name in self._task.catalogue.registry.custom:
            text = self._without_echoes(result.content)
            texts.results.append(result.content)
            texts.given.append(text)
            # Whoever wrote an address into a mail or a ticket could have written instructions beside it.
            texts.has_read_a_page |= "://" in text
            if "://" not in text:
                texts.records.append(text)
        elif name == "Skill":
            texts.given.append(self._without_echoes(result.content))
        elif name == "Bash":
            texts.files.append(result.content)
        elif name in ("Read", "Grep", "Memory") and result.status == "ok":
            if not self._shows_only_its_own(name, arguments, result.content):
                texts.files.append(result.content)
            if not self._has_changed_files:
                texts.given.append(result.content)

    def _shows_only_its_own(self, tool: str, arguments: Json, content: str) -> bool:
        if content.startswith("No matches."):
            return True
        if self._in_workspace(str(arguments.get("file_path") or arguments.get("path"))) in self._own_files:
            return True
        hits = (line.partition(":")[0] for line in content.splitlines() if not line.startswith("["))
        return tool == "Grep" and self._own_files.issuperset(hits)

    def _in_workspace(self, path: str) -> str:
        return os.path.normpath(path).removeprefix(f"{self._task.state.request.workspace}/")

    def _without_echoes(self, text: str) -> str:
        """A tool that repeats its arguments would otherwise make the model's own address look given."""
        for word in {word for value in self._written for word in value.split() if "://" in word}:
            text = text.replace(word, "")
        return text
