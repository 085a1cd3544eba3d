import pytest

from tuppence.core.messages import ToolSpec
from tuppence.tools.search.lint import lint

PURPOSE = "Pay an order's price back to the customer's card."
RETURNS = "Returns the amount."
LIMIT = "Not for exchanges."
WHOLE = f"{PURPOSE} {RETURNS} {LIMIT}"


@pytest.mark.parametrize(
    ("name", "description", "parameters", "rules"),
    [
        ("refund", WHOLE, {"order": {}, "why": {"description": "For the books"}, "to": {"enum": [1]}}, []),
        ("refund", WHOLE, {"amt": {"type": "number"}, "x": True}, ["inputs"]),
        ("refund", f"{PURPOSE} {LIMIT}", {}, ["returns"]),
        ("refund", f"{PURPOSE} {RETURNS}", {}, ["when_not"]),
        ("refund", f"{PURPOSE} {RETURNS} Use it only after delivery.", {}, []),
        ("refund_order", "A tool that refunds an order.", {}, ["purpose", "returns", "when_not"]),
        ("refund", " ", {}, ["purpose", "returns", "when_not"]),
        ("bestRefund", WHOLE, {}, ["name"]),
        ("do_stuff2", WHOLE, {}, ["name"]),
        ("run_payroll", WHOLE, {}, []),
    ],
)
def test_findings(name, description, parameters, rules):
    findings = lint(ToolSpec(name, description, {"type": "object", "properties": parameters}))
    assert [finding.rule for finding in findings] == rules
