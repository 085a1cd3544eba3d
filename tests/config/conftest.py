import pytest

from tuppence.config.home import Home
from tuppence.config.resolver import load_settings


@pytest.fixture
def load(tmp_path):
    def load(text, **env):
        path = tmp_path / "config.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_settings(Home(tmp_path / "home"), path, env)

    return load
