"""Ctrl-C, and running out of memory or mappings, in a process that must go on afterwards."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from support import require_device, run_python

import samebits as sb

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")


@pytest.fixture
def press_ctrl_c():
    """After some CPU time, so that a busy machine cannot move it."""
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    yield lambda: signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, previous)


def test_ctrl_c_stops_a_compile(press_ctrl_c):
    require_device("cpu")

    @sb.compile
    def many_kernels(x):
        results = [sb.sum(sb.tanh(x[:size])) for size in range(1000, 1500)]
        press_ctrl_c()
        return results

    with pytest.raises(KeyboardInterrupt):
        many_kernels(np.ones(1500, np.float32))
    assert many_kernels.stats().compiles < 400
    assert sb.compile(sb.sum)(np.ones(3)).item() == 3


def test_ctrl_c_stops_a_call_between_kernels(press_ctrl_c):
    require_device("cpu")

    @sb.compile(shapeless=True)
    def rounds(x):
        for _ in range(1000):
            x = sb.cumulative_sum(x, axis=-1)
        return x

    x = np.zeros((2048, 1024), np.float32)
    rounds.prepare(x)
    out = np.ones_like(x)
    rounds.into(out[:1], x[:1])
    out[0] = 1
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c()
        rounds.into(out, x)
    assert out.all()


@needs_linux
def test_no_room_for_the_compiler_is_an_error():
    require_device("cpu")
    program = """
        import resource
        x = sb.asarray(np.ones(100, np.float32))
        sb.exp(x)
        outcomes = []
        for megabytes in (0, 1, 2, 4, 16, 1024):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), resource.RLIM_INFINITY))
            try:
                sb.compile(lambda x: sb.sin(x * megabytes).sum())(x)
                outcomes.append("ran")
            except MemoryError:
                outcomes.append("refused")
        print(outcomes[0], outcomes[-1])
    """
    assert run_python(program, SAMEBITS_CACHE_MB="0").split() == ["refused", "ran"]


def test_an_argument_that_is_not_utf8_is_an_error_of_the_command():
    for arguments in ([b"\xff"], ["audit", "--json", "--device", b"\xff"], ["verify", b"\xff.json"]):
        done = subprocess.run([sys.executable, "-m", "samebits", *arguments], capture_output=True)
        assert done.returncode == 2
        assert done.stderr and b"Traceback" not in done.stderr
