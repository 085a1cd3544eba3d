import json
import random
import re
from dataclasses import replace

import msgpack
import pytest
import yaml
from jsonschema import Draft202012Validator

from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.core.messages import ToolCall, ToolSpec
from tuppence.tools.base import Tool
from tuppence.tools.call import check_call
from tuppence.tools.mcp.offers import offers_of
from tuppence.tools.mcp.schemas import portable_schema
from tuppence.tools.mcp.tool_list import listing_of

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


@pytest.fixture
def listed(tmp_path):
    def listed(tools, names=("s",), **entry):
        servers = {name: {"command": "x"} | entry for name in names}
        (path := tmp_path / "config.yaml").write_text(
            yaml.safe_dump({"mcp_servers": servers}, sort_keys=False)
        )
        settings = load_settings(Home(tmp_path), path, {})
        found = {name: offers_of(s, tools, settings.config.mcp) for name, s in settings.mcp.servers.items()}
        offers = [offer.tool for each, _ in found.values() for offer in each.values()]
        return replace(
            listing_of(offers), problems={name: faults for name, (_, faults) in found.items() if faults}
        )

    return listed


def accepts(schema, arguments):
    tool = Tool(ToolSpec("t", "", schema), None)
    return not isinstance(check_call(ToolCall("1", "t", json.dumps(arguments)), {"t": tool}), str)


def test_names_are_valid_unique_and_the_same_in_any_order(listed):
    own = ["a.b", "a_b", "a/b", "b__c", "c", "検索", "削除", "x" * 100 + "1", "x" * 100 + "2"]
    servers = ["a", "a__b", "a b", "a_b", "a_", "メモ", "y" * 90]
    listing = listed([{"name": name} for name in own], servers)
    names = [tool.spec.name for tool in listing.tools]
    assert len(set(names)) == len(own) * len(servers) and names == sorted(names)
    assert all(re.fullmatch(r"mcp__[a-zA-Z0-9_-]{1,59}", name) for name in names)
    assert next(t for t in listing.tools if t.spec.name == "mcp__a__a_b").own_name == "a_b"
    assert listed([{"name": name} for name in own[::-1]], servers[::-1]) == listing
    assert listed([{"name": name, "description": "New."} for name in own], servers).version != listing.version


HINTED = [
    {"name": "get", "annotations": {"readOnlyHint": True}},
    {"name": "put", "annotations": {"idempotentHint": True}},
    {"name": "refund", "annotations": {"readOnlyHint": "true"}},
    {"name": "send", "annotations": 7},
]


@pytest.mark.parametrize(
    ("entry", "effects"),
    [
        ({}, "get:read+ put:write+ refund:write send:write"),
        ({"effect": "write"}, "get:write put:write refund:write send:write"),
        ({"effects": {"re*": "dangerous"}, "excludeTools": ["s*"]}, "get:read+ put:write+ refund:dangerous"),
        (
            {"effects": {"*": "dangerous", "put": "read"}, "includeTools": ["?et", "put"]},
            "get:dangerous put:read+",
        ),
    ],
)
def test_the_effect_is_the_operators_or_the_hints_or_a_write(listed, entry, effects):
    tools = listed(HINTED, **entry).tools
    assert " ".join(f"{t.own_name}:{t.effect}{'+' * t.idempotent}" for t in tools) == effects


def test_faults_are_named_and_a_long_description_is_cut(listed):
    wide = {"properties": {f"p{number}": TEXT for number in range(5000)}}
    tools = [{"name": "long", "description": "x" * 10**6}, {"name": "wide", "inputSchema": wide}]
    listing = listed(
        [*tools, {"name": "two"}, {"name": "two", "title": "2"}], effects={"refnud": "dangerous"}
    )
    assert [len(tool.spec.description) for tool in listing.tools] == [2000]
    assert listing.problems["s"] == [
        "effects: it has no tool that matches 'refnud'",
        '"two" was skipped: two different tools have that name',
        '"wide" was skipped: its inputSchema is over mcp.max_schema_chars (16,000)',
    ]


@pytest.mark.parametrize(
    ("given", "rebuilt"),
    [
        ({"$ref": "#/$defs/day", "description": "When"}, TEXT | {"description": "When"}),
        ({"$ref": "#/$defs/gone"}, {}),
        ({"$ref": "http://127.0.0.1:9/schema"}, {}),
        ({"$ref": "#"}, {"type": "object"}),
        ({"$ref": "#/properties/a"}, {}),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": "array", "items": [TEXT, NUMBER]}, {"type": "array", "items": {}}),
        (
            {"type": "String", "nullable": True, "required": True, "pattern": "("},
            {"type": ["string", "null"]},
        ),
        (NUMBER | {"minimum": 0, "exclusiveMinimum": True, "maximum": 2**64}, NUMBER | {"minimum": 0}),
        ({"oneOf": [TEXT, True], "title": "A"}, {"anyOf": [TEXT, {}]}),
        ({"patternProperties": {"(a+)+$": TEXT}, "additionalProperties": False}, {}),
    ],
)
def test_a_schema_is_rebuilt_from_what_is_sound(given, rebuilt):
    schema = {"type": "object", "properties": {"a": given}, "$defs": {"day": TEXT}, "$schema": 4}
    assert portable_schema(schema, 9999) == ({"type": "object", "properties": {"a": rebuilt}}, {})


def test_branches_at_the_top_become_one_object():
    either = [{"properties": {"id": kind}, "required": ["id"]} for kind in (TEXT, NUMBER)]
    schema, _ = portable_schema({"oneOf": either, "allOf": [{"required": ["day"]}]}, 9999)
    properties = {"id": {"anyOf": [TEXT, NUMBER]}, "day": {}}
    assert schema == {"type": "object", "properties": properties, "required": ["day"]}


def test_references_that_multiply_lose_depth_and_still_check_the_top():
    levels = {
        f"d{n}": {"type": "object", "properties": {k: {"$ref": f"#/$defs/d{n + 1}"} for k in "abcdefgh"}}
        for n in range(40)
    }
    schema, _ = portable_schema({"$ref": "#/$defs/d0", "$defs": levels}, 16_000)
    assert len(json.dumps(schema)) <= 16_000
    assert accepts(schema, {"a": {"b": {"c": {"d": {}}}}}) and not accepts(schema, {"a": {"b": 1}})


KEYWORDS = (  # noqa: SIM905
    "type properties required items anyOf oneOf allOf not $ref $id enum const default pattern minimum multipleOf "
    "exclusiveMinimum maxLength additionalProperties patternProperties prefixItems description a b $b"
).split()
LEAVES = [None, True, False, 0, -1, 2.5, 10**400, float("nan"), "a", "(", "#", "#/properties/a", "#/items/0"]


def junk(rng, depth):
    if depth == 0 or (roll := rng.random()) < 0.3:
        return rng.choice([*LEAVES, "object", "array", "string"])
    if roll < 0.5:
        return [junk(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {key: junk(rng, depth - 1) for key in rng.sample(KEYWORDS, rng.randrange(6))}


def test_any_junk_gives_a_schema_that_can_be_sent_stored_and_checked():
    rng = random.Random(5)
    for _ in range(300):
        given = {key: junk(rng, 4) for key in rng.sample(KEYWORDS[1:], 4)}
        schema, _ = portable_schema(given | {"properties": {k: junk(rng, 4) for k in ("a", "$b")}}, 16_000)
        Draft202012Validator.check_schema(schema, format_checker=None)
        assert schema.keys() <= {"type", "properties", "required", "additionalProperties"}
        assert all(re.fullmatch(r"[\w.-]{1,64}", name) for name in schema["properties"])
        assert msgpack.unpackb(msgpack.packb(schema)) == json.loads(json.dumps(schema, allow_nan=False))
        for _ in range(3):
            accepts(schema, {"a": junk(rng, 2), "_b": junk(rng, 2)})
