from decimal import Decimal

import pytest

from served_rig import ServedRig
from tuppence import Client


def test_a_quote_by_command_http_and_client(tmp_path, sim):
    prompt = "Is TENT-2 available?"
    with ServedRig(tmp_path, sim.config()) as service:
        assert "too little history" in service.cli("quote", prompt).stdout
        assert not sim.requests

        tasks = [service.wait(service.submit(prompt)) for _ in range(10)]
        quote = service.cli_json("quote", prompt, "--budget", "$0.25")
        assert (quote["model"], quote["similar_tasks"], quote["max_usd"]) == (tasks[0]["model"], 10, "0.25")
        dearest = max(Decimal(task["cost_usd"]) for task in tasks)
        assert Decimal(quote["high_usd"]) == pytest.approx(dearest, rel=Decimal("0.05"))

        assert service.http.post("/v1/quotes", json={"prompt": prompt, "budget_usd": "0.25"}).json() == quote
        assert service.http.post("/v1/quotes", json={"prompt": prompt, "kind": "nope"}).status_code == 422
        with Client(home=service.home.path) as client:
            assert client.quote(prompt, budget_usd="0.25").model_dump(mode="json") == quote
            assert len(client.tasks().tasks) == 10
