"""However a reply is cut into events, and its stream into bytes, the same message and usage come out."""

import json
import random
from itertools import count, pairwise

import httpx2
import pytest

from tuppence.core.calls import Usage
from tuppence.providers.client import WIRES, read_reply

REQUEST = httpx2.Request("POST", "/")
CASES = 100
WORDS = ["tent", " ", "\n", "七", "😀", "é", '"', "\\", "{", "}", "{}", "<", "<b>", "aa", "think>", "[DONE]"]
NAMES = ["stock", "stock", "get_order", "ship"]


class Cutter(random.Random):
    def words(self, most=8):
        return "w" + "".join(self.choices(WORDS, k=self.randrange(most))) + "."

    def pieces(self, whole):
        """A string is cut between UTF-16 units, as servers written in JavaScript cut it."""
        is_text = isinstance(whole, str)
        data, unit = (whole.encode("utf-16-le"), 2) if is_text else (whole, 1)
        places = range(unit, len(data), unit)
        cuts = sorted(self.sample(places, min(len(places), self.choice([0, 1, 3, 40]))))
        parts = [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]
        return [part.decode("utf-16-le", "surrogatepass") for part in parts] if is_text else parts

    def calls(self):
        arguments = ({"sku": self.words(), "of": {"n": n}} for n in count())
        return [
            (f"call_{n}", self.choice(NAMES), json.dumps(next(arguments), ensure_ascii=False))
            for n in range(self.randrange(4))
        ]


async def read(model, rng, events=None, whole=None, end=""):
    async def chunks():
        newline = rng.choice(["\n", "\r\n"])
        lines = [f"data: {json.dumps(event)}\n\n" + rng.choice(["", ": ping\n\n"]) for event in events]
        for piece in rng.pieces(("".join(lines) + end).replace("\n", newline).encode()):
            yield piece

    stream = {"content": chunks(), "headers": {"content-type": "text/event-stream"}}
    response = httpx2.Response(200, request=REQUEST, **({"json": whole} if whole else stream))
    return await read_reply(response, WIRES[model.endpoint.api].reader(model), lambda delta: None)


def call_deltas(rng, calls, signature):
    """In one of the ways in which servers number, identify and name the pieces."""
    numbering = rng.choice(["right", "interleaved", "zero", "none", "growing"])
    ids = rng.choice(["first", "every", "changing", "none"] if numbering != "growing" else ["first", "every"])
    naming = rng.choice(["first", "every"] if numbering != "growing" else ["first"])
    naming = "parts" if numbering == "right" and ids != "changing" and rng.random() < 0.3 else naming
    serial, queues = count(), []
    for number, (call_id, name, arguments) in enumerate(calls):
        names = [name[:2], name[2:]] if naming == "parts" else [name]
        functions = [{"name": part} for part in names] + [{"arguments": p} for p in rng.pieces(arguments)]
        if rng.random() < 0.5:
            functions[len(names) - 1] |= functions.pop(len(names))
        queues.append(queue := [])
        for at, function in enumerate(functions):
            index = {"zero": 0, "none": None, "growing": next(serial)}.get(numbering, number)
            later = {"every": call_id, "changing": f"other_{next(serial)}"}.get(ids, rng.choice([None, ""]))
            queue.append(
                {"index": index, "id": later if at or ids == "none" else call_id}
                | {"function": function | ({"name": name} if naming == "every" else {})}
            )
        if number == 0 and signature:
            rng.choice(queue)["extra_content"] = signature
    ordered = []
    while queues := [queue for queue in queues if queue]:
        started = max(1, len({piece["index"] for piece in ordered}) + 1 - (len(calls) - len(queues)))
        ordered.append(rng.choice(queues[: started if numbering == "interleaved" else 1]).pop(0))
    return [{"tool_calls": [piece]} for piece in ordered], ids != "none"


def thinking_deltas(rng, style, thought, text):
    """The whole message's fields, and the same as deltas."""
    said = [{"content": piece} for piece in rng.pieces(text)]
    if style in ("reasoning_content", "reasoning"):
        return {"content": text, style: thought}, [{style: piece} for piece in rng.pieces(thought)] + said
    if style == "details":
        block = {"type": "reasoning.text", "index": 0, "format": "v1"}
        sealed = {"type": "reasoning.encrypted", "index": 1, "data": "AAAA"}
        blocks = [block | {"text": piece} for piece in rng.pieces(thought)]
        blocks += [block | {"signature": "c2ln"}, sealed, sealed]
        whole = [block | {"text": thought, "signature": "c2ln"}, sealed, sealed]
        return {"content": text, "reasoning_details": whole}, [
            {"reasoning_details": [b]} for b in blocks
        ] + said
    if style == "parts":

        def part(words):
            return {"type": "thinking", "thinking": [{"type": "text", "text": words}], "closed": True}

        whole = [part(thought), {"type": "text", "text": text}]
        return {"content": whole}, [{"content": [part(piece)]} for piece in rng.pieces(thought)] + said
    written = {"tags": f"<think>{thought}</think>\n\n", "closing": f"{thought}\n</think>\n"}.get(
        style, ""
    ) + text
    deltas = [{"content": rng.choice([p, [{"type": "text", "text": p}]])} for p in rng.pieces(written)]
    return {"content": written}, deltas


async def test_a_chat_reply(model_at):
    model, rng = model_at(), Cutter(1)
    for case in range(CASES * 4):
        text, calls = rng.words(), rng.calls()
        style = rng.choice(["none", "reasoning_content", "reasoning", "details", "parts", "tags", "closing"])
        signature = rng.choice([None, {"google": {"thought_signature": "c2ln"}}])
        message, deltas = thinking_deltas(rng, style, rng.words(), text)
        pieces, has_ids = call_deltas(rng, calls, signature)
        message["tool_calls"] = [
            {"id": call_id if has_ids else "", "function": {"name": name, "arguments": arguments}}
            | ({"extra_content": signature} if call_id == "call_0" else {})
            for call_id, name, arguments in calls
        ]
        usage = {"prompt_tokens": 90, "completion_tokens": 40, "prompt_tokens_details": {"cached_tokens": 64}}
        events = [{"choices": [{"delta": delta}]} for delta in [{"role": "assistant"}, *deltas, *pieces]]
        if rng.random() < 0.3:
            events = [event | {"usage": usage | {"completion_tokens": 1}} for event in events]
        if rng.random() < 0.5:
            events.append({"choices": [{"delta": {}}]})
        last = events[-1]["choices"][0]
        last["finish_reason"] = rng.choice(["stop", "tool_calls", "STOP", None])
        events[-1].pop("usage", None)
        match rng.randrange(4):
            case 0:
                events.append({"choices": [], "usage": usage})
            case 1:
                events[-1]["usage"] = usage
            case 2:
                last["usage"] = usage
            case 3:
                events[-1]["x_groq"] = {"usage": usage}

        whole = await read(model, rng, whole={"choices": [{"message": message}], "usage": usage})
        assert await read(model, rng, events, end="data: [DONE]\n\n") == whole, (case, events)
        assert (whole.message.text, whole.stop, whole.bill.usage) == (text, "end", Usage(26, 0, 64, 40))
        assert [(c.name, c.arguments) for c in whole.message.tool_calls] == [call[1:] for call in calls]


async def test_a_messages_reply(model_at):
    model, rng = model_at("anthropic"), Cutter(2)
    usage = {"input_tokens": 26, "cache_read_input_tokens": 64, "output_tokens": 40}
    for _ in range(CASES):
        blocks = [{"type": "thinking", "thinking": rng.words(), "signature": "c2ln"}] * rng.randrange(2)
        blocks += [{"type": "text", "text": (text := rng.words())}]
        blocks += [
            {"type": "tool_use", "id": i, "name": n, "input": json.loads(a)} for i, n, a in rng.calls()
        ]
        events = [{"type": "message_start", "message": {"usage": usage | {"output_tokens": 1}}}]
        for index, block in enumerate(blocks):
            grows = {name: block[name] for name in ("thinking", "signature", "text") if name in block}
            start = block | dict.fromkeys(grows, "") | ({} if grows else {"input": {}})
            grows = grows or {"partial_json": json.dumps(block["input"], ensure_ascii=False)}
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [
                {"type": "content_block_delta", "index": index, "delta": {name: piece}}
                for name, value in grows.items()
                for piece in rng.pieces(value)
            ]
        ending = {"stop_reason": "end_turn"}
        events.append({"type": "message_delta", "delta": ending, "usage": {"output_tokens": 40}})

        whole = await read(model, rng, whole={"content": blocks, "usage": usage, **ending})
        assert await read(model, rng, events) == whole
        assert (whole.message.text, whole.bill.usage) == (text, Usage(26, 0, 64, 40))


@pytest.mark.parametrize("repeats_output", [True, False])
async def test_a_responses_reply(model_at, repeats_output):
    model, rng = model_at("openai-responses"), Cutter(3)
    usage = {"input_tokens": 90, "output_tokens": 40, "input_tokens_details": {"cached_tokens": 64}}
    for _ in range(CASES // 2):
        items = [{"type": "reasoning", "id": "rs", "encrypted_content": "AAAA"}] * rng.randrange(2)
        items += [{"type": "message", "content": [{"type": "output_text", "text": (text := rng.words())}]}]
        items += [
            {"type": "function_call", "call_id": i, "name": n, "arguments": a} for i, n, a in rng.calls()
        ]
        events = [{"type": "response.output_text.delta", "delta": piece} for piece in rng.pieces(text)]
        events += [{"type": "response.output_item.done", "item": item} for item in items]
        response = {"status": "completed", "usage": usage, "output": items}
        events.append(
            {"type": "response.completed", "response": response | {"output": items * repeats_output}}
        )

        whole = await read(model, rng, whole=response)
        assert await read(model, rng, events) == whole
        assert (whole.message.text, whole.bill.usage) == (text, Usage(26, 0, 64, 40))
