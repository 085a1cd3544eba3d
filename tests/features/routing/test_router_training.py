import gzip
import json
import random
import sys

import numpy as np
import pytest
import yaml

from tuppence.cli.main import main
from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.core.errors import ConfigError
from tuppence.core.journal.events import Rated
from tuppence.features.routing.classifier import ridge
from tuppence.features.routing.classifier.classifier import Classifier
from tuppence.features.routing.classifier.metrics import apgr, calibration_error
from tuppence.features.routing.classifier.model import home_model, load_model, save_model
from tuppence.features.routing.classifier.records import OutcomeRow
from tuppence.features.routing.classifier.space import SparseRow
from tuppence.features.routing.classifier.trainer import train
from tuppence.features.routing.history.outcomes import Rate

WORDS = ("tent", "stove", "lamp", "rope", "boots", "kettle", "map", "flask", "tarp", "peg", "mat", "torch")
EASY, TRICKY = "Please list the tent stove lamp", "Please tally the tent stove lamp"


def outcomes(size=200, seed=0, passes=(0.98, 0.05), peers=0):
    """The weak model passes at the first rate when asked to list, and at the second when asked to tally."""
    draw = random.Random(seed)
    rows = []
    for number in range(size):
        tricky = draw.random() < 0.4
        prompt = f"Please {'tally' if tricky else 'list'} the {' '.join(draw.sample(WORDS, 3))}"
        weak = ("small", *(f"peer-{n}" for n in range(peers)))
        results = {name: {"score": int(draw.random() < passes[tricky])} for name in weak}
        rows.append({"id": f"q{number}", "prompt": prompt, "results": results | {"big": {"score": 1}}})
    return rows


def fit(rows, *also):
    return train(map(OutcomeRow.model_validate, rows), "small", "big", also)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.jsonl").write_text(lines(outcomes()))
    (tmp_path / "new.jsonl").write_text(lines([{"id": "a", "prompt": EASY}, {"prompt": TRICKY}]))

    def run(command):
        monkeypatch.setattr(sys, "argv", ["tuppence", "router", *command.split()])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code or 0, *capsys.readouterr()

    return run


def classifier(tmp_path, **config):
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    return Classifier(load_settings(Home.default(), path, {"SIM_KEY": "k"}))


def test_the_solver_agrees_with_the_closed_form():
    draw = np.random.default_rng(0)
    dense = draw.normal(size=(40, 9)) * (draw.random((40, 9)) < 0.4)
    rows = [SparseRow(np.flatnonzero(row[:6]), row[:6][row[:6] != 0], row[6:], 1) for row in dense]
    target = dense @ draw.normal(size=9) + draw.normal(size=40) + 3
    head = ridge.fit_head(ridge.Matrix(rows, 9), np.arange(40) % 5, lambda _: target, target > 3).head
    centred = dense - dense.mean(axis=0)
    exact = [
        np.linalg.solve(centred.T @ centred + p * np.eye(9), centred.T @ target) for p in ridge.PENALTIES
    ]
    assert any(np.allclose(head.weights, weights) for weights in exact)
    assert np.mean([head.predict(row) for row in rows]) == pytest.approx(target.mean())


@pytest.mark.parametrize(
    ("scores", "area"), [([4, 3, 2, 1], 0.75), ([1, 2, 3, 4], 0.25), ([7, 7, 7, 7], 0.5)]
)
def test_apgr_is_the_area_under_the_gap_recovered(scores, area):
    assert apgr(np.array(scores), np.array([1.0, 1, 0, 0])) == area


def test_train_then_score(cli):
    code, out, err = cli("train rows.jsonl --weak small --strong big --out m.json --json")
    assert (code, err) == (0, "")
    assert json.loads(out)["apgr"] > 0.7
    easy, tricky = map(json.loads, cli("score new.jsonl --model m.json")[1].splitlines())
    assert (easy["id"], tricky["id"], [*easy]) == ("a", 2, ["id", "score"])
    assert easy["score"] < 0.3 < 0.7 < tricky["score"]


@pytest.mark.parametrize("peers", [0, 4])
def test_noise_is_called_no_better_than_chance_however_often_it_is_repeated(peers):
    rows = outcomes(100, passes=(0.5, 0.5), peers=peers)
    assert not fit(rows).beats_chance
    assert fit(rows * 3).apgr < 0.62


@pytest.mark.parametrize(("miss_usd", "chosen"), [(0, "small small"), (0.01, "small big")])
def test_the_choice_is_of_least_expected_cost(cli, miss_usd, chosen):
    cli("train rows.jsonl --weak small --strong big")
    out = cli(f"score new.jsonl --price small=0.1/0.4 --price big=$3/15 --miss-usd {miss_usd}")[1]
    assert [json.loads(line)["model"] for line in out.splitlines()] == chosen.split()


def test_a_middle_model_is_chosen_where_it_suffices_and_survives_the_file(tmp_path):
    rows = outcomes(peers=4)
    for row in rows:
        row["results"]["middle"] = {"score": 1}
    trained = fit(rows, "middle").model
    save_model(trained, tmp_path / "m.json")
    model = load_model(tmp_path / "m.json")
    assert model.ease
    assert model.score(model.read(TRICKY)) == pytest.approx(trained.score(trained.read(TRICKY)), abs=1e-4)
    usd = {"small": 0.001, "middle": 0.004, "big": 0.006}
    assert [model.choose(model.read(prompt), usd, 0.01) for prompt in (EASY, TRICKY)] == ["small", "middle"]


def test_files_as_people_save_them_give_the_same_model(cli, tmp_path):
    untidy = "\ufeff" + lines(outcomes()).replace("\n", "\r\n\r\n") + lines([{"prompt": "x", "results": {}}])
    (tmp_path / "rows.JSONL.GZ").write_bytes(gzip.compress(untidy.encode()))
    cli("train rows.jsonl --weak small --strong big --out a.json")
    assert "left out 1 row" in cli("train rows.JSONL.GZ --weak small --strong big --out b.json")[2]
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no outcomes"),
        (b'{"prompt": "a", "results": {}}\n{"prompt": ', "line 2: should be one whole JSON object"),
        (b'{"prompt": "a", "results": {"small": {"score": 7}}}', "line 1: results.small.score"),
        (b'{"prompt": "a", "results": {"small": {"score": NaN}}}', "line 1: results.small.score"),
        (b'{"results": {}}', "prompt: is required"),
        (b'{"prompt": "a", "results": {"smal": {"score": 1}}}', "did you mean 'smal'"),
        (b'{"prompt": "a", "results": {"small": {"score": 1}, "big": {"score": 1}}}', "at least 5"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"[" * 100_000, "line 1"),
    ],
    ids=range(9),
)
def test_bad_outcomes_are_named_and_the_old_model_stays(cli, tmp_path, content, cause):
    (tmp_path / "bad.jsonl").write_bytes(content)
    (tmp_path / "m.json").write_text("old")
    code, _, err = cli("train bad.jsonl --weak small --strong big --out m.json")
    assert (code, (tmp_path / "m.json").read_text()) == (2, "old")
    assert cause in err


def test_text_that_looks_the_same_scores_the_same():
    model = fit(outcomes(20)).model
    forms = ("Tally 2 caf\u00e9\ntents?", " TALLY \uff12 cafe\u0301\r\ntents\uff1f\n")
    assert len({model.score(model.read(form)) for form in forms}) == 1


def test_swapped_models_are_pointed_out(cli):
    assert "swapped" in cli("train rows.jsonl --weak big --strong small")[2]


async def test_training_on_the_homes_own_tasks(cli, rig, monkeypatch):
    monkeypatch.setenv("TUPPENCE_HOME", str(rig.home.path))
    rig.start({"policies": {"evaluator": "off"}})
    assert "has been checked or rated" in cli("train --weak small --strong big")[2]
    for row in outcomes(20, passes=(1, 0)):
        task = await rig.run(row["prompt"], tier="budget")
        await rig.ledger_service.change(Rate(task.id, Rated(bool(row["results"]["small"]["score"]), "")))
    assert cli(f"train --weak {task.model} --strong big")[0] == 0
    easy, tricky = (json.loads(line)["score"] for line in cli("score new.jsonl")[1].splitlines())
    assert easy + 0.3 < tricky


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model.update(format="other"),
        lambda model: model["space"]["idf"].pop(),
        lambda model: model["space"]["terms"].reverse(),
        lambda model: model["heads"]["small"]["weights"].pop(),
        lambda model: model["heads"]["small"].update(bias=float("nan")),
        lambda model: model.update(weak="another"),
        lambda model: model.clear(),
    ],
)
def test_a_damaged_model_is_refused_at_load(tmp_path, damage):
    damage(model := fit(outcomes(20)).model.model_dump())
    (tmp_path / "m.json").write_text(json.dumps(model))
    with pytest.raises(ConfigError, match=r"m\.json is not a router model"):
        classifier(tmp_path, classifier={"model": "m.json"})


def test_confidence_is_true_on_unseen_prompts(tmp_path):
    save_model(fit(outcomes(600, passes=(0.9, 0.3))).model, home_model(Home.default()))
    judge = classifier(tmp_path, classifier={"starter": False})
    guesses = [(judge.classify(row["prompt"]), row) for row in outcomes(1500, seed=1, passes=(0.9, 0.3))]
    confidence = np.array([guess.confidence for guess, _ in guesses if guess])
    right = np.array([(g.tier == "budget") == row["results"]["small"]["score"] for g, row in guesses if g])
    assert len(right) > 1400
    assert calibration_error(confidence, right, bins=4) < 0.06
    assert judge.classify("Wie spät ist es in Köln?") is None


def test_the_model_is_reloaded_and_a_bad_replacement_is_passed_over(tmp_path, sim):
    config = sim.config()
    config |= {"models": {"mine": config["models"]["small"] | {"id": "big"}}, "tiers": {"standard": ["mine"]}}
    judge = classifier(tmp_path, **config, classifier={"starter": False})
    assert judge.classify(TRICKY) is None
    save_model(fit(outcomes()).model, path := home_model(Home.default()))
    assert [judge.classify(prompt).tier for prompt in (EASY, TRICKY)] == ["budget", "standard"]
    path.write_text("{")
    assert judge.classify(TRICKY).tier == "standard"
    path.unlink()
    assert judge.classify(TRICKY) is None


@pytest.mark.parametrize(
    ("prompt", "tiers"),
    [
        ("Has the parcel for Mrs Okafor left yet?", {"budget"}),
        ("帮我看看还有没有货", {"budget"}),
        ("Write a python function to parse dates and add tests", {"standard"}),
        ("Design a distributed cache with strong consistency and explain its failure modes", {"frontier"}),
        ("Give this a title.\n\nA rigorous proof for distributed consensus invariants. " * 50, {"budget"}),
        ("Design a flyer for the jumble sale", {"budget", None}),
        ("Где мой заказ", {None}),
        ("\ud800", {None}),
        ("", {None}),
    ],
    ids=range(9),
)
def test_the_starter_speaks_only_when_it_is_sure(tmp_path, prompt, tiers):
    guess = classifier(tmp_path, classifier={"starter": True}).classify(prompt)
    assert (guess and guess.tier) in tiers
    assert guess is None or guess.confidence > 0.85
