"""The seeds that scripts/fuzz makes from today's output get through their targets."""

import subprocess
import sys

from command import ROOT


def test_each_target_accepts_fresh_seeds(build, tmp_path):
    fuzz = ROOT / "tests" / "fuzz"
    subprocess.run([sys.executable, fuzz / "make_seeds.py", build, tmp_path], check=True)
    targets = [source.stem for source in fuzz.glob("*_fuzz.c")]
    assert targets
    for target in targets:
        subprocess.run([build / target, tmp_path / target.removesuffix("_fuzz")], check=True)
