import os
import sys

import pytest
from support import ROOT, run


def test_training_has_one_hash():
    def train(*options, **environment):
        return run(
            sys.executable, ROOT / "examples/train.py", *options, env=os.environ | environment
        ).splitlines()

    whole = train(SAMEBITS_NUM_THREADS="2")
    assert whole == (ROOT / "tests/python/training.txt").read_text().splitlines()
    first, last = (float(line.split()[3].strip(",")) for line in (whole[0], whole[-1]))
    assert last < first / 10
    assert train(SAMEBITS_NUM_THREADS="1") == whole
    assert train("--steps", "2", SAMEBITS_DISABLE_COMPILE="1") == whole[:2]


def test_training_has_that_hash_on_every_device(device):
    if device.name in ("cpu", "reference"):
        pytest.skip("the CPU has a test of its own, and the interpreter would take minutes")
    steps = "200" if device.name.startswith("cuda") else "2"
    lines = run(
        sys.executable, ROOT / "examples/train.py", "--device", device.name, "--steps", steps
    ).splitlines()
    assert lines == (ROOT / "tests/python/training.txt").read_text().splitlines()[: max(len(lines), 2)]
