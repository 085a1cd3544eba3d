import json

import pytest

from tuppence.config.home import Home
from tuppence.config.loader import load_config
from tuppence.config.resolver import load_settings, resolve_model
from tuppence.core.calls import Prompt
from tuppence.core.messages import UserMessage
from tuppence.providers.base import Attempt
from tuppence.providers.client import HttpProvider
from tuppence.providers.config import ModelConfig, ProviderConfig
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


@pytest.fixture(scope="session")
def model_at():
    """A model with its traits, for tests that send nothing."""
    defaults = load_config(None, {})

    def model_at(api="openai-chat", **provider):
        host = ProviderConfig(api=api, base_url="http://127.0.0.1:9/v1", **provider)
        small = ModelConfig(provider="host", usd_per_mtok=0)
        config = defaults.model_copy(update={"providers": {"host": host}, "models": {"small": small}})
        return resolve_model("small", config, {})

    return model_at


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
