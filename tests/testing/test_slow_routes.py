"""The simulated provider's batches and background responses, as the official SDKs' own types read them."""

import json

import anthropic
import openai

from harness import eventually

HELLO = [{"role": "user", "content": "Hello."}]


def test_a_message_batch_costs_half(sim):
    params = {"model": "small", "max_tokens": 99, "messages": HELLO}
    with anthropic.Anthropic(base_url=sim.base_url("anthropic"), api_key="-") as client:
        client.messages.create(**params)
        made = client.messages.batches.create(requests=[{"custom_id": "a", "params": params}])
        eventually(lambda: client.messages.batches.retrieve(made.id).processing_status == "ended")
        (listed,), (result,) = [*client.messages.batches.list()], [*client.messages.batches.results(made.id)]
    for each in (listed, result):
        type(each).model_validate(each.to_dict())
    assert (listed.request_counts.succeeded, result.custom_id) == (1, "a")
    assert sim.requests[0].cost_usd == 2 * sim.requests[1].cost_usd


def test_openais_batch_and_windows_cost_less(sim):
    body = {"model": "small", "input": HELLO}
    line = {"custom_id": "a", "method": "POST", "url": "/v1/responses", "body": body}
    with openai.OpenAI(base_url=sim.base_url("openai-responses"), api_key="-") as client:
        client.responses.create(**body)
        file = client.files.create(file=("in.jsonl", json.dumps(line).encode()), purpose="batch")
        made = client.batches.create(input_file_id=file.id, endpoint="/v1/responses", completion_window="24h")
        output = eventually(lambda: client.batches.retrieve(made.id).output_file_id)
        assert json.loads(client.files.content(output).text)["response"]["status_code"] == 200
        for each in (file, *client.batches.list()):
            type(each).model_validate(each.to_dict())
        for window in ("2h", "8h"):
            queued = client.responses.create(
                **body, background=True, background_options={"completion_window": window}
            )
            assert queued.status == "queued"
            eventually(lambda queued=queued: client.responses.retrieve(queued.id).output_text)
    assert [10 * request.cost_usd / sim.requests[0].cost_usd for request in sim.requests] == [10, 5, 7, 6]
