import random
import time
from contextlib import closing

import pytest

from api_rig import http_for
from tuppence.store.database import migrations, open_database
from tuppence.store.reader import Reader
from tuppence.upkeep.retention import Prune

PADDING = "Please take your time over this. " * 10
TASKS = {
    "invoice": (f"{PADDING}Find the Zürich invoice for TENT-2, order 5120", "It was **paid** on Friday."),
    "chinese": ("请查一下客户王的退款申请，订单A77", "已经退还了三十元。"),
    "other": ("Где мой ЗАКАЗ? Straße 2, tent 9 🙂thanks", "किताब तैयार है"),
}
FINDS = {
    "invoice": [
        "INVOICE",
        "zurich find",
        "friday invoice",
        "tent-2",
        "5120",
        "invo",
        "ｐａｉｄ",
        "on",
        "paid - it",
    ],
    "chinese": ["退款", "王", "三十 客户", "订单A77", "a77", "退还，申请", "元"],
    "other": ["заказ", "STRASSE", "thanks", "🙂", "किताब", "9 tent"],
    None: [
        "512",
        "款退",
        "invoice 退款",
        "invoice OR thanks",
        "invoice NOT x",
        "prompt:invoice",
        "कातिब",
        "*",
        '"',
    ],
}


async def found(http, search, **filters):
    response = await http.get("/v1/tasks", params={"search": search, **filters})
    assert response.status_code == 200, (search, response.text)
    return [task["id"] for task in response.json()["tasks"]]


@pytest.fixture
async def ids(rig, sim):
    rig.start()
    ids = {}
    for name, (prompt, answer) in TASKS.items():
        sim.respond = answer
        ids[name] = (await rig.run(prompt)).id
    return ids


async def test_any_words_of_a_prompt_or_answer_are_found_and_none_is_syntax(rig, ids):
    http = http_for(rig)
    for name, searches in FINDS.items():
        for search in searches:
            assert await found(http, search) == ([ids[name]] if name else []), search
    assert await found(http, ids["other"]) == await found(http, ids["other"][:6].upper()) == [ids["other"]]
    assert len(await found(http, "  ")) == 3 and await found(http, "tent", status="failed") == []
    first = (await http.get("/v1/tasks", params={"search": "tent", "limit": 1})).json()
    assert [first["tasks"][0]["id"], *await found(http, "tent", cursor=first["next"])] == [
        ids["other"],
        ids["invoice"],
    ]
    pieces, seeded = [*"\"'*^:(){}+-, \0\\%退", "NEAR", "AND", "tent", "\ud800"], random.Random(1)
    for _ in range(500):
        rig.reader.tasks(1, search="".join(seeded.choices(pieces, k=seeded.randint(1, 8))))


async def test_a_key_finds_only_its_own(rig, ids):
    http = http_for(rig)
    secret = (await http.post("/v1/keys", json={"name": "ann", "daily_usd": 1})).json()["secret"]
    http.headers["Authorization"] = f"Bearer {secret}"
    own = (await http.post("/v1/tasks?wait=20", json={"prompt": "My invoice"})).json()["id"]
    assert await found(http, "invoice") == [own] and await found(http, ids["invoice"]) == []


async def test_retention_leaves_no_word_in_the_index(rig, ids):
    while (await rig.ledger_service.change(Prune(time.time() + 1)))[0]:
        pass
    http = http_for(rig)
    assert await found(http, "invoice") == await found(http, "friday") == await found(http, "removed") == []
    assert await found(http, ids["invoice"]) == [ids["invoice"]]
    stored = b"".join(block for (block,) in rig.db.execute("SELECT block FROM task_words_data"))
    assert b"nvoice" not in stored and "invoice" not in "".join(rig.db.iterdump()).lower()


def test_the_upgrade_indexes_old_tasks_and_a_damaged_one_does_not_stop_it(tmp_path):
    scripts = migrations()
    before = scripts[: next(n for n, script in enumerate(scripts) if "task_words" in script)]
    journals = {
        "whole": '{"request": {"prompt": "查一下退款 for the kayak"}}'.encode(),
        "torn": b'{"requ\xff',
    }
    with closing(open_database(tmp_path / "db", before)) as db:
        for name, journal in journals.items():
            db.execute(
                "INSERT INTO tasks (id, title, kind, budget, max_steps, answer, created_at, updated_at)"
                " VALUES (?, 'A title', 'tool', 1, 1, 'Sent by post', 0, 0)",
                (name,),
            )
            db.execute("INSERT INTO events VALUES (?, 1, 0, 'submitted', CAST(? AS TEXT))", (name, journal))
    with closing(open_database(tmp_path / "db")) as db:
        for search, ids in {
            "post kayak 退款": ["whole"],
            "title": ["torn"],
            "sent": ["torn", "whole"],
        }.items():
            assert [task.id for task in Reader(db).tasks(5, search=search).tasks] == ids
