"""Real processes, really crashed, hung and killed."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest
from survey.faults import FaultyAnalyser, make_files, statuses, wait_until

from dunnock.audio.writing import write_wav
from dunnock.errors import ModelError
from dunnock.survey import run
from dunnock.synth.voice import RATE

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def busy_workers(process, busy_s):
    """Wait until a worker has used this much processor time, or the run is over."""
    workers = []

    def are_busy():
        with suppress(psutil.NoSuchProcess):
            workers[:] = psutil.Process(process.pid).children() or workers
            return any(worker.cpu_times().user > busy_s for worker in workers)

    wait_until(lambda: are_busy() or process.poll() is not None)
    return workers


def test_a_file_that_crashes_or_hangs_costs_one_file(model_file, tmp_path, monkeypatch):
    monkeypatch.setattr("dunnock.survey.workers.analyser.Analyser", FaultyAnalyser)
    bad, good = ["crash", "deadlock", "hang", "raise"], ["a", "chatty", "slow", "stdin", "unlucky", "z"]
    audio = make_files(tmp_path / "audio", *bad, *good)
    survey = run.analyze(model_file, audio, tmp_path / "out", workers=3, timeout_s=1.5)
    assert statuses(survey) == dict.fromkeys(bad, "failed") | dict.fromkeys(good, "ok")
    causes = [message for _, _, message in survey.problems]
    for cause, word in zip(causes, ["Segmentation fault", "hung", "hung", "MemoryError: no room"], strict=True):
        assert word in cause
    assert set(survey.files["message"][survey.files["status"] == "ok"]) == {"1"}, "one thread each"
    assert all(has_ended(int(pid)) for file in audio.glob("*.visits") for pid in file.read_text().split()[::2])


@pytest.mark.parametrize(("fault", "timeout_s"), [("hang", 500), ("deadlock", 1)])
def test_workers_die_with_their_parent(fault, timeout_s, tmp_path):
    make_files(tmp_path, fault)
    script = f"""
import functools, pickle
from dunnock.survey.workers.jobs import Job
from dunnock.survey.workers.local_pool import LocalPool
from survey.faults import FaultyAnalyser
make_analyser = pickle.dumps(functools.partial(FaultyAnalyser, b"", None, False))
pool = LocalPool({timeout_s}, 1)
pool.load(make_analyser)
pool.submit([Job("{fault}.wav")]).result()
"""
    visits = tmp_path / f"{fault}.visits"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment) as parent:
        wait_until(lambda: visits.exists() and visits.read_text())
        parent.kill()
    wait_until(lambda: has_ended(int(visits.read_text().split()[0])), 20)


def test_workers_start_before_the_numeric_libraries_are_imported():
    script = "import sys, dunnock.survey.run; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_workers_that_started_early_end_if_no_work_comes(audio, tmp_path):
    before = set(psutil.Process().children())
    with pytest.raises(ModelError):
        run.analyze(tmp_path / "missing.dunnock", audio, tmp_path / "out")
    assert set(psutil.Process().children()) <= before


def test_a_script_needs_no_main_guard(model_file, audio, tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import sys, dunnock; print(dunnock.analyze(*sys.argv[1:]).files['status'].tolist())")
    done = subprocess.run([sys.executable, script, model_file, audio, tmp_path / "out"], capture_output=True, text=True)
    assert done.stdout == "['ok', 'ok']\n"


def test_stopped_runs_end_with_the_tables_of_an_unbroken_one(model_file, song, tmp_path, jobs_done):
    write_wav(tmp_path / "audio/20250503_035955.wav", np.tile(song, 32), RATE)
    for number in range(4):
        write_wav(tmp_path / f"audio/{number}.wav", np.roll(song, 999 * number), RATE)
    os.mkfifo(tmp_path / "audio/pipe.wav")
    run.analyze(model_file, tmp_path / "audio", tmp_path / "unbroken")
    command = [sys.executable, "-m", "dunnock", "analyze", model_file, "audio", "-o", "out", "--workers", "2"]
    for stop, busy_s in ((signal.SIGINT, 0.5), (signal.SIGKILL, 0.7)):
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
            workers = busy_workers(process, busy_s)
            process.send_signal(stop)
            assert "Traceback" not in process.stderr.read()
        wait_until(lambda workers=workers: all(has_ended(worker.pid) for worker in workers))
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 1
    for name in ("detections.csv", "files.csv", "summary/hourly.csv"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()
    with closing(sqlite3.connect(tmp_path / "out/journal.sqlite")) as store:
        assert store.execute("SELECT max(parts) FROM files").fetchone() == (2,)
