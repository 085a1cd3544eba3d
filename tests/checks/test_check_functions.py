import textwrap

import pytest

from tuppence.checks.custom import load_checks, require_known
from tuppence.checks.runner import run_checks
from tuppence.core.checks import parse_check
from tuppence.core.errors import ConfigError, InvalidRequest


@pytest.fixture
def load(tmp_path):
    def load(*sources):
        files = [tmp_path / f"rules{i}.py" for i in range(len(sources))]
        for file, source in zip(files, sources, strict=True):
            head = "import asyncio, sys, time\nfrom tuppence.checks.decorator import check\n"
            file.write_text(head + textwrap.dedent(source))
        return load_checks(files)

    return load


@pytest.mark.parametrize(
    ("function", "issue"),
    [
        ("def f(text): return text == '[1]'", None),
        ("async def f(text): return True", None),
        ("def f(text): return False", "The answer fails the check f."),
        ("def f(text): return 'Name the order.'", "Name the order."),
        ("def f(text): pass", "returned None"),
        ("def f(text): return ''", "returned ''"),
        ("def f(text): return 1", "returned 1"),
        ("def f(text): return 1 / 0", "failed: ZeroDivisionError"),
        ("def f(text): sys.exit(0)", "failed: SystemExit"),
        ("async def f(text): raise asyncio.CancelledError", "CancelledError"),
    ],
)
async def test_only_true_passes(load, function, issue):
    checks = [parse_check("json"), parse_check("f")]
    found = await run_checks("```json\n[1]\n```", checks, None, load(f"@check\n{function}"))
    assert [issue in said for said in found.issues] == ([True] if issue else [])


@pytest.mark.parametrize(
    "function",
    ["def f(t): time.sleep(5)", "async def f(t): time.sleep(5)", "async def f(t): await asyncio.sleep(5)"],
)
async def test_a_check_that_hangs_fails(load, function):
    found = await run_checks("a", [parse_check("f")], None, load(f"@check(timeout_s=0.05)\n{function}"))
    assert found.issues == ("The check f did not finish within 0.05 s.",)


async def test_a_name_that_is_not_configured_is_refused_and_never_passes(load):
    custom = load("@check(name='polite')\ndef f(text): return True")
    require_known([parse_check("polite")], custom)
    with pytest.raises(InvalidRequest, match="did you mean 'polite'"):
        require_known([parse_check("polit")], custom)
    assert (await run_checks("a", [parse_check("polit")], None, custom)).issues


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (["def f(text): return True"], "no function is marked @check"),
        (["@check\ndef f(a, b): ..."], "must take one argument"),
        (["@check(name='two words')\ndef f(a): ..."], "needs a name"),
        (["@check\ndef f(a): ..."] * 2, "defined twice"),
        (["@check('f')\ndef f(a): ..."], "takes options by name"),
        (["@check(timeout_s=0)\ndef f(a): ..."], "positive number"),
        (["def f(:"], r"rules0.py:3: SyntaxError"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(load, sources, cause):
    with pytest.raises(ConfigError, match=cause):
        load(*sources)
