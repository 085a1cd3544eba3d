import re
import threading
import time
import zlib

import numpy as np
import pytest

from tuppence.config.loader import default_config
from tuppence.core.messages import ToolSpec
from tuppence.tools.search.config import SearchConfig
from tuppence.tools.search.embedder import Embedder, EmbedderUnavailable, unit
from tuppence.tools.search.index import ToolIndex
from tuppence.tools.search.words import clauses, terms

DEFAULTS = default_config()["search"]


def spec(name, description, **parameters):
    return ToolSpec(name, description, {"type": "object", "properties": parameters})


TOOLS = [
    spec("refund_order", "Return the payment for an order to the customer."),
    spec("getWeatherForecast", "Temperature and rain for the coming days.", city={"description": "A town"}),
    spec("convert", "Change an amount between units.", to={"enum": ["yen", "euro"]}, odd=True),
    spec("mcp__github__create_issue", "Open a ticket in a repository."),
    spec("mcp__jira__create_issue", "Open a ticket in a project."),
    spec("mcp__rail__tickets", "查询火车票余票"),
    spec("send_email", "Send a message to an address."),
    spec("Read", "Show a file."),
]
NAMES = [tool.name for tool in TOOLS]


def index_of(tools=TOOLS, **config):
    index = ToolIndex(SearchConfig(**DEFAULTS | {"model": None} | config))
    index.update(tools)
    return index


def best(index, query, limit=1, among=NAMES, **context):
    return [name for name, _ in index.search(query, among, limit, **context)]


class Hashing:
    """A model for which `cash` means `payment`, and no other word resembles another."""

    def __init__(self):
        self.model, self.texts, self.loads, self.refusal = "hashing", [], 0, None
        self.arrived = threading.Event()
        self.arrived.set()

    def load(self):
        self.loads += 1
        self.arrived.wait()
        if self.refusal:
            raise EmbedderUnavailable(self.refusal)

    def embed_tokens(self, text):
        words = re.findall(r"\w+", text.lower().replace("cash", "payment"))
        seeds = [zlib.crc32(word.encode()) for word in words]
        mark = np.zeros(512)
        return np.array([mark, *(np.random.default_rng(seed).normal(size=512) for seed in seeds), mark])

    def embed(self, texts):
        self.texts += texts
        return unit(np.array([self.embed_tokens(text).mean(axis=0) for text in texts]).reshape(-1, 512))


@pytest.fixture
def model(monkeypatch):
    model = Hashing()
    monkeypatch.setattr("tuppence.tools.search.index.Embedder", lambda name: model)
    return model


def settle(index):
    while index.preloading:
        time.sleep(0.005)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("getHTTPStatus_v2", ["get", "http", "status", "v2"]),
        ("Please refund the ORDERS", ["refund", "order"]),
        ("ＰＤＦ火车票", ["pdf", "火", "车", "票", "火车", "车票"]),
        ("\ud800 !!", []),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected


def test_clauses_are_not_cut_inside_a_file_name():
    assert clauses("Fetch the page, then save notes.md") == ["Fetch the page", "save notes.md"]
    assert clauses("Fetch salt and pepper") == []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("weather", "getWeatherForecast"),
        ("refunding", "refund_order"),
        ("how much is that in yen", "convert"),
        ("jira ticket", "mcp__jira__create_issue"),
        ("帮我看看明天的火车票", "mcp__rail__tickets"),
    ],
)
def test_words_of_the_name_the_server_the_description_and_the_parameters_count(query, expected):
    assert best(index_of(), query) == [expected]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("select:send_email, read", ["send_email", "Read"]),
        ("create_issue", ["mcp__github__create_issue", "mcp__jira__create_issue"]),
        ("rain and temperature for the coming days, by `send_email`.", ["send_email", "getWeatherForecast"]),
        ("read me the temperature and rain for the coming days", ["getWeatherForecast"]),
    ],
)
def test_named_tools_come_first_but_a_plain_word_in_a_sentence_is_no_name(query, expected):
    found = index_of().search(query, NAMES, len(expected))
    assert [name for name, _ in found] == expected
    assert [score for _, score in found] == sorted((score for _, score in found), reverse=True)


def test_only_the_given_tools_are_found():
    assert best(index_of(), "refund_order", 10, ["Read", "gone"]) == ["Read"]
    assert best(index_of(), "refund_order", 10, []) == []


@pytest.mark.parametrize("context", ["task", "latest"])
def test_context_breaks_a_tie_but_does_not_outweigh_the_query(context):
    index = index_of()
    for server in ("github", "jira"):
        assert best(index, "open a ticket", **{context: server}) == [f"mcp__{server}__create_issue"]
    assert best(index, "send a message", **{context: "weather forecast rain " * 20}) == ["send_email"]


def test_an_update_embeds_only_what_changed(model):
    index = index_of(model="hashing")
    assert best(index, "cash") == ["refund_order"]
    model.texts.clear()
    index.update([spec("Read", "Show the cash book."), *TOOLS[1:-1]])
    assert best(index, "cash") == ["Read"]
    assert model.texts == ["Read: Show the cash book."]
    assert "refund_order" not in best(index, "refund", 10)


@pytest.mark.parametrize("name", [None, "hashing"])
def test_it_learns_the_newest_uses_and_still_finds_the_tool_by_its_description(model, name):
    index = index_of(model=name, uses_per_tool=2)
    assert best(index, "umbrella") != ["getWeatherForecast"]
    index.learn([("umbrella", "getWeatherForecast")])
    assert best(index, "umbrella") == best(index, "temperature") == ["getWeatherForecast"]
    index.learn([(use, "getWeatherForecast") for use in ("picnic", "frost", "frost")])
    assert best(index, "picnic") == ["getWeatherForecast"] != best(index, "umbrella")


def test_no_model_is_loaded_when_every_tool_is_returned(model):
    assert best(index_of(model="hashing"), "weather", len(NAMES))[0] == "getWeatherForecast"
    assert model.loads == 0


def test_a_stalled_download_is_waited_for_once(model):
    model.arrived.clear()
    index = index_of(model="hashing", wait_s=0.05)
    assert best(index, "weather") == best(index, "rain") == ["getWeatherForecast"]
    assert (index.problem, model.loads) == ("hashing is still being fetched.", 1)
    model.arrived.set()
    settle(index)
    assert (best(index, "cash"), index.problem) == (["refund_order"], None)


@pytest.mark.parametrize(("retry_s", "problem"), [(600, "No network."), (0.05, None)])
def test_a_missing_model_leaves_words_and_is_tried_again_later(model, retry_s, problem):
    model.refusal = "No network."
    index = index_of(model="hashing", retry_s=retry_s)
    assert (best(index, "weather"), index.problem) == (["getWeatherForecast"], "No network.")
    settle(index)
    model.refusal = None
    time.sleep(0.06)
    best(index, "cash")
    settle(index)
    assert (best(index, "cash") == ["refund_order"], index.problem) == (problem is None, problem)


def test_a_bad_model_folder_is_named(tmp_path):
    with pytest.raises(EmbedderUnavailable, match="does not exist"):
        Embedder(str(tmp_path / "gone")).load()
    with pytest.raises(EmbedderUnavailable, match=r"Found no tokenizer\.json"):
        Embedder(str(tmp_path)).load()
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("damaged")
    with pytest.raises(EmbedderUnavailable, match="Cannot load"):
        Embedder(str(tmp_path)).load()


@pytest.mark.model
def test_the_real_model_finds_by_meaning_and_takes_any_text():
    index = index_of(model=DEFAULTS["model"], wait_s=250)
    assert best(index, "give her the money back") == ["refund_order"]
    found = best(index, "Will it snow in Oslo tomorrow? Then give Ann her money back.", 2)
    assert sorted(found) == ["getWeatherForecast", "refund_order"]
    assert best(index, "", task="will it snow") == ["getWeatherForecast"]
    for odd in ("\ud800", "\0", "word, and more. " * 100_000):
        assert all(np.isfinite(score) for _, score in index.search(odd, NAMES, 3, odd + "x", odd))
    assert index.problem is None


@pytest.mark.model
def test_a_cached_model_needs_no_network_and_a_vector_does_not_depend_on_its_neighbours(monkeypatch):
    together = Embedder(DEFAULTS["model"]).embed(["refund", "a much longer text about the weather"])
    monkeypatch.setattr("httpx2.Client.send", lambda *_, **__: pytest.fail("went to the hub"))
    assert np.allclose(Embedder(DEFAULTS["model"]).embed(["refund"])[0], together[0], atol=1e-6)
    assert np.allclose(np.linalg.norm(together, axis=1), 1)
