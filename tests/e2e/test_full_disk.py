"""Operations on a file system that really runs out of blocks, or of inodes, at each point in turn.

The file is also the program that a test runs in a mount namespace of its own.
"""

import itertools
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from command import THOROUGH, Lochan, some
from faults import IO, OK
from sweep import SCENARIOS, SweptTable

UNSHARE = ["unshare", "--map-root-user", "--mount"]
DEEDS = ["create", "upsert", "tend", "compact"]
CHOSEN = [
    scenario
    for deed in DEEDS
    for scenario in some((each for each in SCENARIOS if each.deed == deed), 1, f"full {deed}")
]


def leave_blocks(ballast, count):
    about = os.statvfs(ballast)
    with (ballast / "blocks").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, (about.f_bavail - count) * about.f_frsize)


def leave_inodes(ballast, count):
    for number in range(os.statvfs(ballast).f_favail - count):
        (ballast / str(number)).touch()


def sweep_room(folder, scenario):
    small, ballast = folder / "small", folder / "small" / "ballast"
    small.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m,nr_inodes=800", "-", small], check=True)
    ballast.mkdir()
    table = SweptTable(Lochan(folder), small, scenario)
    for leave in (leave_blocks, leave_inodes):
        for room in itertools.count(step=1 if THOROUGH else 4):
            table.reset()
            leave(ballast, room)
            done = table.attempt("none", 0)
            print(leave.__name__, room, done.returncode, done.stderr)
            is_full = "No space left on device" in done.stderr
            assert done.returncode == OK or (done.returncode == IO and is_full)
            assert is_full or room
            rows = table.after if done.returncode == OK else table.before
            if rows:
                assert table.rows() == rows, "a full disk must not stop a read"
            for file in ballast.iterdir():
                file.unlink()
            table.assert_sound(rows)
            if not is_full:
                break


def may_unshare():
    with suppress(FileNotFoundError):
        return subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0
    return False


@pytest.mark.parametrize("scenario", CHOSEN, ids=str)
def test_a_disk_that_fills_up(tmp_path, scenario):
    if not may_unshare():
        pytest.skip("this system allows no private mount namespace")
    subprocess.run([*UNSHARE, sys.executable, __file__, tmp_path, str(scenario)], check=True)


if __name__ == "__main__":
    sweep_room(Path(sys.argv[1]), next(each for each in SCENARIOS if str(each) == sys.argv[2]))
