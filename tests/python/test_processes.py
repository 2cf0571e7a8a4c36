"""Threads, fork, exit, the caller's floating-point mode, and the disk cache between processes."""

import hashlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same_bits, finish, normal, require_module, run_python, start_python

import samebits as sb


def test_many_threads_trace_compile_and_call_at_once(device):
    compiled = sb.compile(lambda x, k, tag: (sb.softmax(x * k), tag))
    rows = [normal(2, 50 + i) for i in range(4)]
    expected = [sb.softmax(sb.asarray(row, device="reference") * 2) for row in rows]

    def work(i):
        result, tag = compiled(
            sb.asarray(rows[i % 4].copy(), device=device), 2, Exception if i % 3 else Warning
        )
        assert tag is (Exception if i % 3 else Warning)
        assert_same_bits(result, expected[i % 4])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(400)))
    finally:
        sys.setswitchinterval(interval)


def test_the_gil_is_released_while_a_kernel_runs():
    compiled, x = sb.compile(sb.tanh), sb.asarray(normal(1 << 20))
    compiled(x)
    ready, has_run = threading.Event(), []
    other = threading.Thread(target=lambda: ready.wait() and has_run.append(True))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # only a call that gives up the GIL lets the other thread run
    try:
        ready.set()
        assert any(compiled(x) is not None and has_run for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_function_made_on_one_thread_and_freed_on_another_is_never_mistaken_for_the_next():
    x = sb.zeros(1)
    with ThreadPoolExecutor(1) as other:
        for k in range(30):
            functions = [sb.compile(lambda x, k=k: x + k)]
            assert functions[0](x).item() == k
            other.submit(functions.clear).result()


def test_a_forked_child_runs_old_kernels_and_compiles_new_ones():
    run_python("""
        import os, threading
        x = sb.asarray(np.ones((512, 4096), np.float32))
        old = sb.compile(lambda x: sb.sum(x * 2))
        assert old(x).item() == 2**22
        def keep_compiling():
            for n in range(2, 200):
                sb.exp(sb.ones(n)).sum()
        threading.Thread(target=keep_compiling, daemon=True).start()
        for k in range(3, 8):
            if (child := os.fork()) == 0:
                new = sb.compile(lambda x: sb.max(x * k))
                os._exit(0 if (old(x).item(), new(x).item()) == (2**22, k) else 1)
            assert os.waitpid(child, 0)[1] == 0
    """)


def test_exit_is_quiet_with_live_objects_and_busy_daemon_threads(device):
    process = start_python(f"""
        import atexit, itertools, threading
        captured = sb.asarray(np.ones(4, np.float32), device="{device}")
        f = sb.compile(lambda x, tag: (x * captured, tag))
        f.cycle = f, f(captured, object()), np.asarray(captured)
        started = threading.Barrier(3)
        def spin(tags):
            started.wait()
            for tag in tags:
                f(captured, tag)
        for tags in (itertools.repeat(None), map(str, itertools.count())):
            threading.Thread(target=spin, args=(tags,), daemon=True).start()
        started.wait()
        atexit.register(lambda: print(f(captured + 1, None)[0].sum().item()))
    """)
    assert process.communicate(timeout=600) == ("8.0\n", "")
    assert process.returncode == 0


def test_flush_to_zero_set_by_the_caller_changes_no_result_and_stays_set():
    torch = require_module("torch")
    tiny = np.arange(1, 1 << 20, dtype=np.uint32).view(np.float32)
    doubled = (2 * tiny.view(np.uint32)).view(np.float32)
    if not torch.set_flush_denormal(True):
        pytest.skip("this CPU has no flush-to-zero mode")
    try:
        results = [
            sb.compile(lambda x: x + x)(tiny),
            sb.asarray(tiny) * 2,
            sb.asarray(tiny, device="reference") * 2,
        ]
        literals = [sb.asarray([2.0**-149]), sb.compile(lambda x, k: x * k)(sb.ones(1), 2.0**-149)]
        assert not (tiny[:4] + tiny[:4]).view(np.uint32).any()
    finally:
        torch.set_flush_denormal(False)
    for result in results:
        assert_same_bits(result, doubled)
    for literal in literals:
        assert_same_bits(literal, tiny[:1])


CACHED_PROGRAM = """
    import hashlib
    f = sb.compile(lambda x: sb.softmax(x * 2))
    x = sb.asarray(np.arange(300, dtype=np.float32).reshape(3, 100) / 64, device="{device}")
    print(hashlib.sha256(np.asarray(f(x))).hexdigest(), f.stats().compiles, f.stats().disk_hits)
"""


def expected_digest():
    x = sb.asarray(np.arange(300, dtype=np.float32).reshape(3, 100) / 64, device="reference")
    return hashlib.sha256(np.asarray(sb.softmax(x * 2))).hexdigest()


def test_a_warm_start_compiles_nothing_and_a_damaged_cache_costs_only_a_recompile(device, tmp_path):
    if device == "reference":
        pytest.skip("the interpreter compiles nothing")

    def start():
        return run_python(CACHED_PROGRAM.format(device=device), SAMEBITS_CACHE_DIR=str(tmp_path)).split()

    assert start() == [expected_digest(), "1", "0"]
    assert start() == [expected_digest(), "0", "1"]
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        path.write_bytes(path.read_bytes()[:-3])
    assert start() == [expected_digest(), "1", "0"]


def test_sixteen_processes_race_into_one_empty_cache(tmp_path):
    program = CACHED_PROGRAM.format(device="cpu")
    processes = [start_python(program, SAMEBITS_CACHE_DIR=str(tmp_path)) for _ in range(16)]
    assert {finish(process).split()[0] for process in processes} == {expected_digest()}
    assert run_python(program, SAMEBITS_CACHE_DIR=str(tmp_path)).split()[1:] == ["0", "1"]


def test_two_ranks_share_a_cache_and_give_the_bits_of_one_process(tmp_path):
    require_module("torch")
    program = f"""
        import hashlib, os, torch, torch.distributed as dist
        rank = int(os.environ["RANK"])
        dist.init_process_group("gloo", init_method="file://{tmp_path}/rendezvous", rank=rank, world_size=2)
        f = sb.compile(sb.log_softmax)
        shard = torch.from_numpy(np.load("{tmp_path}/batch.npy")).chunk(2)[rank]
        for turn in range(2):
            if turn == rank:
                mine = torch.from_dlpack(f(shard))
            dist.barrier()
        parts = [torch.empty_like(mine) for _ in range(2)]
        dist.all_gather(parts, mine)
        dist.destroy_process_group()
        print(hashlib.sha256(torch.cat(parts).numpy()).hexdigest(), f.stats().compiles, f.stats().disk_hits)
    """
    batch = normal(8, 5000)
    np.save(tmp_path / "batch.npy", batch)
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    shared = {"SAMEBITS_CACHE_DIR": str(tmp_path / "cache"), "GLOO_SOCKET_IFNAME": loopback}
    ranks = [start_python(program, RANK=str(rank), **shared) for rank in range(2)]
    whole = hashlib.sha256(np.asarray(sb.compile(sb.log_softmax)(batch))).hexdigest()
    assert [finish(rank).split()[-3:] for rank in ranks] == [[whole, "1", "0"], [whole, "0", "1"]]


def test_a_later_process_finds_the_tuned_schedule_and_times_nothing(tmp_path):
    program = """
        import hashlib
        f = sb.compile(tune=True)(lambda x: x * 3)
        x = sb.asarray(np.arange(5000, dtype=np.float32) / 7, device="cpu")
        print(f.explain(x))
        print(hashlib.sha256(np.asarray(f(x))).hexdigest(), f.stats().tuned, f.stats().trials)
    """
    first, later = (run_python(program, SAMEBITS_CACHE_DIR=str(tmp_path / "cache")).split() for _ in range(2))
    digest = hashlib.sha256(np.arange(5000, dtype=np.float32) / 7 * 3).hexdigest()
    assert "(tuned:" in first
    assert int(first.pop()) > 0
    assert later == [*first, "0"]
    assert first[-2:] == [digest, "1"]
