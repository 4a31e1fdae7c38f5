import json
import random
import subprocess
from datetime import timedelta

import pandas
import pytest
from conftest import PROGRAM

from fairfeed import fair_share, fifo, partitioned, resource_managed, simulate


def test_a_case_worked_by_hand():
    tasks = [{"user": "a", "runtime": 2}] * 2 + [{"user": "b", "runtime": timedelta(seconds=1)}]
    result = simulate(partitioned("user"), tasks, workers=1)
    assert [(job["task"], job["start_s"], job["finish_s"]) for job in result.jobs] == [(0, 0, 2), (2, 2, 3), (1, 3, 5)]
    assert pandas.DataFrame(result.users).set_index("user")["mean_wait_s"].to_dict() == {"a": 1.5, "b": 2}
    assert (result.overall["makespan_s"], result.overall["utilization"]) == (5, 1)


def test_a_data_frame_gives_the_figures_of_the_command(tmp_path, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # A sanitized program has its own copy of ASan.
    chance = random.Random(1)
    rows = [(f"u{chance.randrange(5)}", second, chance.randint(1, 9)) for second in range(500)]
    frame = pandas.DataFrame(rows, columns=["user", "arrival", "runtime"])
    frame.to_csv(tmp_path / "trace.csv", index=False)
    command = [PROGRAM, "simulate", tmp_path / "trace.csv", "-j3", "--share=u1=3", "--json"]
    [theirs] = json.loads(subprocess.check_output(command))["policies"]

    frame["arrival"] = pandas.Timestamp("2030-01-01") + pandas.to_timedelta(frame["arrival"], unit="s")
    ours = simulate(fair_share("user", shares={"u1": 3}), frame, workers=3)
    for user in ours.users:
        assert theirs["users"].pop(user.pop("user")) == pytest.approx(user)
    assert (theirs.pop("users"), theirs.pop("name")) == ({}, "fair")
    assert theirs.pop("light")["jobs"] + theirs.pop("heavy")["jobs"] == 500
    assert theirs == pytest.approx(ours.overall)
    assert pandas.DataFrame(ours.jobs)["wait_s"].mean() == pytest.approx(theirs["mean_wait_s"])


def test_what_cannot_run_is_reported():
    result = simulate(resource_managed(fifo(), {"cpus": 2}, lambda size: size), [1, 3], runtime=lambda size: 1)
    assert ([job["task"] for job in result.jobs], [row["task"] for row in result.skipped]) == ([0], [1])
    assert simulate(fifo(), []).overall["jobs"] == 0
    with pytest.raises(ValueError, match="runtime of task 1"):
        simulate(fifo(), [{"runtime": 1}, {"runtime": float("nan")}])
    with pytest.raises(ValueError, match="runtime of task 0: KeyError"):
        simulate(fifo(), [{"seconds": 1}])
    with pytest.raises(ValueError, match="user of task 1"):
        simulate(fifo(), pandas.DataFrame({"user": ["a", None], "runtime": 1}))


def test_numpys_times_keep_their_units():
    frame = pandas.DataFrame({
        "arrival": pandas.to_datetime(["2030-01-01 00:00:05", "2030-01-01"]),
        "runtime": pandas.to_timedelta(["1ms", "2s"]),
        "priority": [1.0, 2.0],
    })
    assert [job["finish_s"] for job in simulate(fifo(), frame.to_records()).jobs] == [2, 5.001]
