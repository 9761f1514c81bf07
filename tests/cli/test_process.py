"""The command as a process: terminating signals and closed standard streams."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from eigenspace import PCA, load
from eigenspace.cli.signals import exit_on_signals
from tests.cli.tables import FEATURES, TABLE

pytestmark = [
    pytest.mark.usefixtures("tables"),
    pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and a shell"),
]


def make_shell_command(arguments, setup=":"):
    return ["sh", "-c", f'{setup}; exec "$0" -m eigenspace {arguments}', sys.executable]


def wait_for_temporary_file(process):
    while not any(Path().glob(".eigenspace-*")):
        assert process.poll() is None
        time.sleep(0.02)


@pytest.fixture
def _default_signal_actions():
    """The test runner may itself have been started with signals ignored."""
    numbers = (signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU, signal.SIGTERM)
    previous = {number: signal.signal(number, signal.SIG_DFL) for number in numbers}
    yield
    for number, handler in previous.items():
        signal.signal(number, handler)


@pytest.mark.usefixtures("_default_signal_actions")
def test_sighup_leaves_no_temporary_file():
    before = set(Path().iterdir())
    with subprocess.Popen(make_shell_command("pca - --model m.npz"), stdin=subprocess.PIPE) as process:
        wait_for_temporary_file(process)
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 129
    assert set(Path().iterdir()) == before


def test_ignored_sighup_stays_ignored():
    command = make_shell_command("pca - --model m.npz", setup="trap '' HUP")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        wait_for_temporary_file(process)
        process.send_signal(signal.SIGHUP)
        process.communicate(Path("all.csv").read_bytes())
    assert (process.returncode, load("m.npz").n_samples_) == (0, 300)


@pytest.mark.usefixtures("_default_signal_actions")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU"])
def test_repeated_signal_does_not_interrupt_cleanup(name):
    number, cleanups = getattr(signal, name), []

    def signal_twice():
        assert signal.getsignal(number) != signal.SIG_DFL
        try:
            signal.raise_signal(number)
        finally:
            signal.raise_signal(number)
            cleanups.append("done")

    with pytest.raises(SystemExit) as raised, exit_on_signals():
        signal_twice()
    assert (raised.value.code, cleanups) == (128 + number, ["done"])
    assert signal.getsignal(number) == signal.SIG_DFL


def test_fit_works_with_all_standard_streams_closed():
    subprocess.run(make_shell_command("pca all.csv --model m.npz <&- >&- 2>&-"), check=True)
    assert load("m.npz").n_samples_ == 300


def test_messages_do_not_reach_standard_output_when_standard_error_is_closed(run, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert len(run("pca all.csv -k 1 -o -").out.splitlines()) == 301
    assert run("pca missing.csv", 1).out == ""


@pytest.mark.parametrize(
    ("stream", "command", "message"),
    [
        ("stdout", "pca all.csv -o - --model new.npz", "standard output is closed"),
        ("stdout", "transform m.npz all.csv", "standard output is closed"),
        ("stdin", "pca - --model new.npz", "standard input is closed"),
    ],
)
def test_table_on_closed_stream_gives_one_error(run, monkeypatch, stream, command, message):
    PCA(1).fit(TABLE[FEATURES]).save("m.npz")
    monkeypatch.setattr(sys, stream, None)
    (line,) = run(command, 1).err.splitlines()
    assert message in line
    assert not Path("new.npz").exists()
