"""The Recall tool, by which an agent reads text that was left out of its prompt."""

from tuppence.tools.builtin.definition import INTEGER, STRING, builtin

RECALL = builtin(
    "Recall",
    "Read text left out above.",
    None,
    effect="read",
    timeout_s=0,
    required={},
    optional={"result": STRING, "offset": INTEGER, "search": STRING},
    # Models often write 3.1 as a number.
    unlisted={"result": {"type": ["string", "number"]}},
)
