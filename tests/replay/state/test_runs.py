import json
from pathlib import Path

import pytest

from tests.support.tickets import edit, write_ticket_project


@pytest.fixture
def captured(cli):
    write_ticket_project()
    Path("setup.json").write_text(json.dumps({"tickets": [{"id": 7, "sender": "ada@lovelace.org"}]}))
    return cli(
        "capture", "case", "--input", "From ada@lovelace.org", "--state", "--setup", "setup.json", "--json"
    )


def test_capture_replay_and_capture_again(cli, captured):
    golden = json.loads(Path("golden_trajectories/case.json").read_text())
    assert golden["input"] == "From person1@example.com"
    assert golden["state"] == {
        "setup": {"tickets": [{"id": 7, "sender": "person1@example.com"}]},
        "changes": {"tickets": {"updated": [{"where": {"id": 7}, "set": {"queue": "billing"}}]}},
    }
    assert cli("replay", "--tools", "live", "--runs", 2).code == 0

    edit(
        "app.py",
        '    return "done"',
        '        connection.execute("INSERT INTO refunds VALUES (1, 5)")\n    return "done"',
    )
    done = cli("replay", "--tools", "live", "--json")
    assert done.code == 1
    assert {trial["failure_class"] for trial in done.json["trials"]} == {"application bug"}

    again = cli("capture", "case", "--input", golden["input"], "--state", "--json").json
    assert again["action"] == "updated"
    assert again["golden"]["state"]["changes"]["refunds"] == {"added": [{"cents": 5}]}


def test_stand_ins_that_no_set_up_knows_are_warned_of(cli):
    write_ticket_project()
    assert "--keep-personal-data" in cli("capture", "case", "--input", "From ada@x.org", "--state").stdout


def test_an_environment_that_does_not_start_is_inconclusive_and_playback_needs_none(cli, captured):
    edit("tracekit.toml", "[state]", '[state]\nstart = "exit 3"')
    done = cli("replay", "--tools", "live", "--json")
    assert (done.code, done.json["agent_calls"]) == (3, 0)
    assert cli("replay", "--runs", 1).code == 0
