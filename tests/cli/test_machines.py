"""Commands on a cluster, and on a device whose arrays NumPy cannot read."""

import io
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import array_api_strict
import pandas as pd
import pytest
from distributed import Client, LocalCluster, fire_and_forget
from scipy import sparse

from eigenspace.cli import machines
from eigenspace.core import backend
from eigenspace.io import sizes
from eigenspace.io.reader import BatchReader
from tests.cli.tables import FEATURES, FITS, TABLE, assert_same

pytestmark = pytest.mark.usefixtures("tables")


def local_cluster(n_workers):
    # Without an address of its own, each scheduler would claim port 8787 of every interface.
    pages = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    return LocalCluster(n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", **pages)


@pytest.fixture(scope="module")
def address():
    with local_cluster(2) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("fit", FITS)
def test_a_cluster_gives_the_same_fit(run, address, monkeypatch, fit):
    command = fit.format("first.parquet second.csv") + " --json"
    expected = json.loads(run(command).out)
    monkeypatch.setattr(sizes, "SHARD_BYTES", 3000)
    assert_same(json.loads(run(f"{command} --scheduler {address}").out), expected)


def test_only_the_workers_read_and_their_notes_come_back(run, address, monkeypatch):
    command = "pca holes.csv all.csv --missing drop"
    expected = run(command).out
    monkeypatch.delattr(BatchReader, "__iter__")
    assert run(f"{command} --scheduler {address}").out == expected
    assert re.search(r"Left out +17 rows \(missing values\)", expected)


def test_a_worker_names_a_bad_cell(run, address):
    assert 'holes.csv, line 7, column "b" has no value' in run(f"pca holes.csv --scheduler {address}", 1).err


def test_a_file_that_a_worker_cannot_see_is_named(run, address):
    def hide_one_file():
        access = os.access
        os.access = lambda path, mode: not str(path).endswith("hidden.csv") and access(path, mode)

    TABLE.to_csv("hidden.csv", index=False)
    with Client(address, set_as_default=False) as client:
        client.run(hide_one_file)
    error = run(f"pca all.csv hidden.csv --scheduler {address}", 1).err
    assert f"cannot see {Path('hidden.csv').absolute()}" in error


def test_a_cluster_without_workers_or_without_a_scheduler_is_refused(run, monkeypatch):
    with local_cluster(0) as cluster:
        address = cluster.scheduler_address
        assert "has no workers" in run(f"pca all.csv --scheduler {address}", 1).err
    monkeypatch.setattr(machines, "CONNECT_SECONDS", 0.2)
    assert f"no Dask scheduler answers at {address}" in run(f"pca all.csv --scheduler {address}", 1).err


LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SCHEDULER_COMMAND = ["-m", "dask", "scheduler", "--port", "0", *LOOPBACK_OPTIONS]
WORKER_COMMAND = ["-m", "dask", "worker", "--nthreads", "1", "--no-nanny", *LOOPBACK_OPTIONS]
COMMAND_WITH_SHORT_TIMEOUTS = """
import sys
from eigenspace.cli import machines, main
machines.NO_WORKER_TIMEOUT_SECONDS, machines.POLL_SECONDS = 0.3, 0.05
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture
def start_python():
    processes = []

    def start_process(*arguments, stderr=subprocess.DEVNULL):
        processes.append(subprocess.Popen([sys.executable, *arguments], stderr=stderr, text=True))
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.parametrize(
    ("lost", "message"), [("worker", "lost all its workers"), ("scheduler", "lost the connection")]
)
def test_lost_worker_or_scheduler_ends_command_with_one_line(start_python, lost, message):
    def count_tasks(dask_scheduler):
        return len(dask_scheduler.tasks)

    processes = {
        name: start_python(*command, "--scheduler-file", "scheduler.json")
        for name, command in (("scheduler", SCHEDULER_COMMAND), ("worker", WORKER_COMMAND))
    }
    with Client(scheduler_file="scheduler.json", set_as_default=False, timeout=120) as client:
        client.wait_for_workers(1, timeout=120)
        # It occupies the worker's only thread, so the command's tasks stay pending.
        fire_and_forget(client.submit(time.sleep, 600))
        arguments = ["pca", "all.csv", "--scheduler", client.scheduler.address]
        command = start_python("-c", COMMAND_WITH_SHORT_TIMEOUTS, *arguments, stderr=subprocess.PIPE)
        while command.poll() is None and client.run_on_scheduler(count_tasks) < 2:
            time.sleep(0.05)
    processes[lost].kill()
    (line,) = command.communicate(timeout=120)[1].splitlines()
    assert (command.returncode, line[:7]) == (1, "error: ")
    assert message in line


def test_command_waits_for_a_replacement_worker(run, start_python, monkeypatch):
    expected, check_workers = run("pca all.csv").out, machines._check_workers

    def check_then_replace_worker(client, *arguments):
        client.wait_for_workers(1, timeout=120)
        check_workers(client, *arguments)
        worker.kill()
        start_python(*WORKER_COMMAND, cluster.scheduler_address)

    monkeypatch.setattr(machines, "_check_workers", check_then_replace_worker)
    monkeypatch.setattr(machines, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(machines, "NO_WORKER_TIMEOUT_SECONDS", 120)
    with local_cluster(0) as cluster:
        worker = start_python(*WORKER_COMMAND, cluster.scheduler_address)
        assert run(f"pca all.csv --scheduler {cluster.scheduler_address}").out == expected


def test_a_cluster_needs_dask_and_files(run, address, monkeypatch):
    assert "must be files, not standard input" in run(f"pca - --scheduler {address}", 1).err
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "eigenspace[dask]" in run(f"pca all.csv --scheduler {address}", 1).err


@pytest.fixture(params=["whole", "in batches"])
def copies(request, monkeypatch):
    """The rows and the device's number of each copy to a stand-in for a GPU."""
    made = []

    def on_gpu(array, number):
        made.append((len(array), number))
        return array_api_strict.asarray(array, device=array_api_strict.Device("device1"))

    monkeypatch.setattr(backend, "on_gpu", on_gpu)
    if request.param == "in batches":
        monkeypatch.setattr(sizes, "STREAMED_BYTES", 0)
        monkeypatch.setattr(sizes, "BATCH_BYTES", 10_000)
    return made


@pytest.mark.parametrize(
    "fit", [*FITS, "kpca {} -k 3", "kpca {} -k 3 --landmarks 40", "pca {} -k 2 --missing impute"]
)
def test_a_device_gives_the_same_fit_and_scores(run, copies, fit):
    command = fit.format("all.csv") + " --json"
    expected = json.loads(run(f"{command} -o cpu.csv").out)
    assert not copies
    assert_same(json.loads(run(f"{command} -o gpu.csv --device cuda:1").out), expected)
    pd.testing.assert_frame_equal(pd.read_csv("gpu.csv"), pd.read_csv("cpu.csv"), atol=1e-8)
    assert {number for _, number in copies} == {1}
    copied = sum(rows for rows, _ in copies)
    # One row tries the device. A kernel's scores come with its fit, and the others' take another pass.
    assert copied == 1 + len(TABLE) if command.startswith("kpca") else copied > 2 * len(TABLE)


@pytest.mark.parametrize(
    ("fit", "command"),
    [
        ("pca all.csv -k 2", "check m.npz all.csv"),
        ("pca all.csv -k 2", "inverse m.npz scores.csv"),
        ("kpca all.csv", "check m.npz all.csv"),
        ("lda all.csv --label kind", "predict m.npz all.csv"),
        ("pls all.csv --y u -k 2", "predict m.npz all.csv"),
        ("cca all.csv --y u v", "transform m.npz all.csv"),
    ],
)
def test_a_device_applies_a_saved_model_alike(run, copies, fit, command):
    run(f"{fit} --model m.npz -o scores.csv")
    expected, found = run(command), run(f"{command} --device cuda")
    assert found.err == expected.err
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(each.out)) for each in (found, expected)))
    assert sum(rows for rows, _ in copies) > len(TABLE)


@pytest.mark.usefixtures("copies")
def test_sparse_data_stays_off_a_device(run):
    sparse.save_npz("x.npz", sparse.csr_array(TABLE[FEATURES].to_numpy()))
    assert "sparse data cannot go to a GPU" in run("pca x.npz --device cuda", 1).err


@pytest.mark.parametrize(
    ("device", "message"),
    [("cuda:99", "--device needs CUDA device 99"), ("tpu", "must be cpu, cuda or cuda:N")],
)
def test_a_device_that_is_not_there_is_refused_before_any_reading(run, device, message):
    assert message in run(f"pca absent.csv --device {device}", 1).err
