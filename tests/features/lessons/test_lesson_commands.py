"""`tuppence lessons` and its routes."""

from harness import eventually
from rig import calls_then
from served_rig import ServedRig
from tuppence.testing import Call, Say, SimulatedProvider, script


def test_a_person_accepts_a_proposed_lesson_and_blocks_a_call(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "prices.txt").write_text("TENT-2: 149")
    reads = (Say(calls=[Call("Read", {"file_path": name})]) for name in ("price.txt", "prices.txt"))
    with SimulatedProvider(script(*reads, "149.")) as sim, ServedRig(tmp_path, sim.config()) as service:
        assert service.cli_json("lessons") == {"lessons": []}
        service.up().wait(service.submit(workspace=str(tmp_path / "work")))
        (proposal,) = eventually(lambda: service.http.get("/v1/lessons?status=proposed").json()["lessons"])
        service.cli_json("lessons", "accept", str(proposal["id"]), "--text", "Prices are in prices.txt.")
        added = service.cli_json("lessons", "add", "Order 7 is disputed.", "--tool", "refund")
        assert service.cli_json("lessons", "block", str(added["id"]), "--contains", "order=7")["blocks"]

        sim.reset()
        sim.respond = calls_then("That is all.", *(Call("refund", {"order": order}) for order in "78"))
        service.wait(service.submit(profile="customer"))
        assert service.effects == ["refund 8"] and "Prices are in prices.txt." in sim.requests[0].system

        found = service.cli_json("lessons", "search", '"disputes AND')["lessons"]
        assert [each["id"] for each in found] == [added["id"]]
        assert service.http.delete(f"/v1/lessons/{added['id']}").status_code == 200
        missing = service.cli("lessons", "reject", str(added["id"]))
        assert missing.returncode == 2 and "there is no lesson" in missing.stderr
        assert service.http.post("/v1/lessons", json={"text": "No.", "blocks": True}).status_code == 422
        assert service.http.get("/v1/lessons", headers={"Authorization": ""}).status_code == 401
