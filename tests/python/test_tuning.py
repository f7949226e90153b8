"""Tuning tables, placement and interruption as Python's users meet them."""

import os
import re
import signal
import subprocess
import sys
import threading

import numpy as np
import orthon
import pytest


def command(*words, **environment):
    return subprocess.run(
        [sys.executable, "-m", "orthon", *words],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


def test_explain_predicts():
    with orthon.placement("cpu"):
        plan = orthon.explain("svd", np.broadcast_to(np.float32(1), (5000, 6, 4)))
    assert plan.route == "lanes"
    times = [plan.seconds] + [seconds for _, seconds in plan.runners_up]
    assert 0 < times[0] < 1
    assert times == sorted(times)
    assert {"cores", "lapack"} <= dict(plan.runners_up).keys()
    assert "Predicted: lanes " in str(plan)
    assert plan.origin in str(plan)


def test_placement_ends_with_its_context():
    a = np.eye(2)
    with orthon.placement("cpu"), pytest.raises(ValueError, match=r"the placement is the CPU only|unknown"):
        orthon.eigh(a, route="staged")
    assert orthon._native.set_placement(0) == 0
    with pytest.raises(ValueError, match="placement must be one of"), orthon.placement("gpu"):
        pass


def test_placements_may_end_in_any_order():
    first, second = orthon.placement("dynamic"), orthon.placement("cpu")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert orthon._native.set_placement(2) == 2
    second.__exit__(None, None, None)
    assert orthon._native.set_placement(0) == 0


def test_info_names_the_line_of_a_damaged_table(tmp_path):
    plain = command("info", ORTHON_TUNING_DIR=str(tmp_path))
    assert plain.returncode == 0
    assert "uilt" in plain.stdout
    assert "not used" not in plain.stdout
    name = re.search(r"CPU: .* for ([\w-]+)", plain.stdout)[1]
    (tmp_path / f"{name}.txt").write_text("orthon-tuning 1\ndevice x\nprocessors 1\n")
    assert 'line 3: expected "multiprocessors"' in command("info", ORTHON_TUNING_DIR=str(tmp_path)).stdout


def test_bench_times_every_route():
    rows = [
        line.split("\t")
        for line in command("bench", "qr", "complex64", "9", "7", "3").stdout.splitlines()[1:]
    ]
    assert {row[0] for row in rows} == {"lanes", "cores", "lapack"}
    assert all(float(row[2]) > 0 for row in rows)
    refused = command("bench", "eigh", "float32", "1", "3", "4")
    assert refused.returncode == 1
    assert "square" in refused.stderr


def test_interrupted_tuning_writes_nothing(tmp_path):
    # A job in the background inherits SIGINT as ignored.
    handle = "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    words = [
        sys.executable,
        "-c",
        f"{handle}; runpy.run_module('orthon', run_name='__main__')",
        "tune",
        "--cpu",
    ]
    with subprocess.Popen(
        words, env=os.environ | {"ORTHON_TUNING_DIR": str(tmp_path)}, stderr=subprocess.PIPE, text=True
    ) as tuner:
        assert "0%" in tuner.stderr.readline()
        tuner.send_signal(signal.SIGINT)
        assert tuner.wait(60) == 130
    assert not list(tmp_path.iterdir())


def test_a_signal_ends_a_long_call():
    """The call would take minutes."""

    def interrupt(*_):
        raise KeyboardInterrupt

    a = np.broadcast_to(np.random.default_rng(0).standard_normal((300, 300)), (100_000, 300, 300))
    previous = signal.signal(signal.SIGUSR1, interrupt)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGUSR1)).start()
    try:
        with pytest.raises(KeyboardInterrupt), orthon.placement("cpu"):
            orthon.svdvals(a)
    finally:
        signal.signal(signal.SIGUSR1, previous)


@pytest.mark.skipif(orthon._native.resources()[1] == 0, reason="there is no GPU")
@pytest.mark.parametrize("route", ["staged", "combined", None])
@pytest.mark.parametrize("shape", [(300_000, 3, 3), (3000, 70, 70), (3, 1500, 1500)])
def test_host_arrays_on_the_gpu(route, shape):
    a = np.random.default_rng(1).standard_normal(shape, np.float32).transpose(0, 2, 1)
    u, s, vh = orthon.svd(a, route=route)
    bound = (50 + 8 * shape[1] ** 0.5) * np.finfo(np.float32).eps
    norms = np.linalg.norm(a, axis=(1, 2))
    assert (np.linalg.norm(u * s[:, None] @ vh - a, axis=(1, 2)) <= bound * norms).all()
    assert np.array_equal(orthon.svd(a, route=route).U, u)
    with orthon.placement("dynamic"):
        assert (np.linalg.norm(orthon.svdvals(a, route=route) - s, axis=1) <= bound * norms).all()


@pytest.mark.skipif(orthon._native.resources()[1] == 0, reason="there is no GPU")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_solves_on_the_cpu():
    a = np.random.default_rng(2).standard_normal((4000, 48, 48))
    expected = orthon.eigvalsh(a)
    assert orthon.explain("eigvalsh", a).route in ("staged", "combined")
    child = os.fork()
    if child == 0:
        os._exit(int(not np.allclose(orthon.eigvalsh(a), expected)))
    assert os.waitpid(child, 0)[1] == 0
