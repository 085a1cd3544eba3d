import re
from pathlib import Path


def test_the_manuals_example_runs():
    manual = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual.split("## The simulated provider")[1], re.DOTALL)
    names = {}
    exec(example, names)
    assert len(names["sim"].requests) == 2
