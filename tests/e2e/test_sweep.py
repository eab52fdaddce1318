"""Every call of every operation fails in turn, in every way, and no row is lost or doubled.

The short form tries a seeded part of the scenarios and of their calls.
"""

import fnmatch
import signal
from functools import partial
from itertools import permutations

import pytest
from command import some
from faults import CONFLICT, DATA_WRITTEN, NO_WAIT, OK, ON_INSTANT, UNCERTAIN
from power_cut import Cut, Disk
from sweep import OTHERS, SCENARIOS, WRITES, Scenario, SweptTable

FAULTS = ["kill", "fail", "break", "land", "starve", "rewind"]
# It meets the deed in a stored key and in a new one, and changes a row that the deed leaves alone.
RIVAL = "1,a,rival 3,c,rival 4,a,rival"

CHOSEN = [
    scenario
    for deed in WRITES + OTHERS
    for scenario in some((each for each in SCENARIOS if each.deed == deed), 1, deed)
]


def record(table, folder, **options):
    disk = Disk(table.disk)
    folder.mkdir()
    done = table.attempt("record", folder)
    assert done.returncode == OK, done.stderr
    disk.replay(folder / "journal", **options)
    return disk


def cut_power(table, disk, cuts):
    for cut in cuts:
        print("before", disk.calls[cut.moment :][:1], "with", [each.text for each in cut.kept])
        disk.lay_out(cut)
        is_acknowledged = cut.moment == len(disk.calls)
        table.assert_sound(table.after, *[table.before] * (not is_acknowledged))


@pytest.mark.parametrize("scenario", CHOSEN, ids=str)
def test_a_fault_at_any_call(lochan, tmp_path, scenario):
    table = SweptTable(lochan, tmp_path, scenario)
    earlier = table.times()
    latest = max((ended for _, ended in earlier), default="")
    calls = table.attempt("none", 0).stdout.splitlines()
    table.assert_sound(table.after)
    cases = [(fault, number) for number in range(1, len(calls) + 1) for fault in FAULTS]
    for fault, number in some(cases, 5, scenario):
        table.reset()
        done = table.attempt(fault, number)
        print(fault, number, calls[number - 1], done.returncode, done.stderr)
        assert done.returncode >= 0 or fault == "kill"
        assert all(latest < began < ended for began, ended in table.times() - earlier)
        either = [table.before, table.after]
        # A rollback or restore takes effect with its plan, and an error does not undo that.
        failed = either if table.operation in ("rollback", "restore") else [table.before]
        known = {OK: [table.after], UNCERTAIN: either, -signal.SIGKILL: either}
        table.assert_sound(*known.get(done.returncode, failed))


@pytest.mark.parametrize("scenario", CHOSEN, ids=str)
def test_a_power_cut_at_any_call(lochan, tmp_path, scenario):
    table = SweptTable(lochan, tmp_path, scenario)
    disk = record(table, tmp_path / "record")
    cut_power(table, disk, [Cut(len(disk.calls)), *some(disk.cuts(seed=1), 4, scenario)])


def write_rival(table):
    return table.run("none", 0, RIVAL, NO_WAIT, *([] if table.before else table.layout))


def serial_results(table):
    """The rows if the rival goes first, and if it goes second."""
    results = []
    for steps in permutations([partial(write_rival, table), partial(table.attempt, "none", 0)]):
        table.reset()
        for step in steps:
            step()
        results.append(table.rows())
    return results


def race(table, serial, when, fault="stop"):
    """A rival that finds the lock taken gives up, and either may lose to the other's plan."""
    table.reset()
    paused = table.pause(
        when, table.operand, *table.settings, operation=table.operation, fault=fault
    )
    rival, done = write_rival(table), table.finish(paused)
    print(when, rival.returncode, rival.stderr, done.returncode, done.stderr)
    assert {rival.returncode, done.returncode} <= {OK, CONFLICT}
    assert done.returncode == OK or table.operation in ("cluster", "reindex")
    table.assert_sound(*serial if rival.returncode == OK else [table.after])


@pytest.mark.parametrize(
    "scenario", [each for each in CHOSEN if each.deed not in (*ON_INSTANT, "insert")], ids=str
)
def test_a_rival_at_any_call(lochan, tmp_path, scenario):
    table = SweptTable(lochan, tmp_path, scenario)
    calls = table.attempt("none", 0).stdout.splitlines()
    serial = serial_results(table)
    try:
        for number in some(range(1, len(calls) + 1), 3, scenario):
            race(table, serial, number)
    finally:
        table.stop_all()


@pytest.mark.parametrize("index", ["bloom", "record", "bucket"])
def test_a_rival_shows_a_missing_conflict_check(lochan, tmp_path, index):
    table = SweptTable(lochan, tmp_path, Scenario("upsert", "cow", index, index == "record"))
    serial = serial_results(table)
    race(table, serial, DATA_WRITTEN)
    with pytest.raises(AssertionError, match="wrong rows"):
        race(table, serial, DATA_WRITTEN, fault="dare")


@pytest.mark.parametrize("synced", ["*.parquet", "*/orders/a", "*/timeline/.*", "*/timeline"])
def test_a_power_cut_shows_a_missing_sync(lochan, tmp_path, synced):
    table = SweptTable(lochan, tmp_path, Scenario("upsert", "cow", "bloom", False))
    disk = record(
        table, tmp_path / "record", ignores=lambda call: fnmatch.fnmatch(call, f"sync {synced}")
    )
    with pytest.raises(AssertionError):
        cut_power(table, disk, [Cut(len(disk.calls), is_torn=True)])
