import json

import pytest

from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.core.calls import Prompt
from tuppence.core.messages import UserMessage
from tuppence.providers.base import Attempt
from tuppence.providers.client import HttpProvider
from tuppence.testing import SimulatedProvider

HELLO = Prompt("Be brief.", (UserMessage("Hello."),))


class Line:
    """One configured model and its adapter."""

    def __init__(self, model):
        self.model, self.provider, self.streamed = model, HttpProvider(model.endpoint), []

    async def ask(self, prompt=HELLO, output=4096, thinking=0):
        attempt = Attempt(self.model, prompt, 1000, output, thinking)
        return await self.provider.complete(attempt, lambda delta: self.streamed.append(delta.text))


@pytest.fixture(params=["anthropic", "openai-responses", "openai-chat"])
def api(request):
    return request.param


@pytest.fixture
def sim():
    with SimulatedProvider() as sim:
        yield sim


@pytest.fixture
async def connect(sim, tmp_path):
    lines = []

    def connect(api, model="small", **provider):
        config = sim.config(api, model)
        config["providers"]["sim"] |= provider
        path = tmp_path / "config.yaml"
        path.write_text(json.dumps(config))
        env = {config["providers"]["sim"]["api_key_env"] or "UNUSED": "the-sim-key"}
        lines.append(Line(load_settings(Home(tmp_path), path, env).models[model]))
        return lines[-1]

    yield connect
    for line in lines:
        await line.provider.close()
