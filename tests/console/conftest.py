import pytest

from browser_rig import CHROMIUM, Console, launched


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    with launched() as browser:
        yield browser


@pytest.fixture
def console(browser, tmp_path, sim):
    with Console(browser, tmp_path, sim) as console:
        yield console
