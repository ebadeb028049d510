"""A real Dask scheduler and workers on loopback."""

import os
import platform
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from survey.faults import FaultyAnalyser, make_files, statuses, wait_until

from dunnock.errors import DunnockError
from dunnock.survey import run

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")

WITHOUT_DUNNOCK = "import sys; sys.modules['dunnock'] = None"
OTHER_VERSION = "import dunnock; dunnock.__version__ = '0.0.1'"
# The Dask worker cannot see the recordings, and the processes that it starts fail on them.
WITHOUT_MOUNT = "import os; os.environ['UNMOUNTED'] = '1'; os.access = lambda path, *_: not str(path).endswith('.wav')"


@pytest.fixture
def cluster(tmp_path):
    """A scheduler with no workers, which gives up on a task as soon as a worker dies with it."""
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        protocol="tcp://",
        processes=False,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "allowed_failures": 0},
    ) as started:
        yield started


@pytest.fixture
def add_worker(cluster, tmp_path):
    processes = []

    def add(prelude=""):
        """`prelude` is Python that runs first, to make this worker unlike the others."""
        program = f"{prelude}\nfrom distributed.cli.dask_worker import main; main()"
        command = [sys.executable, "-c", program, cluster.scheduler_address, "--nthreads", "1"]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--local-directory", tmp_path, "--no-nanny"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        processes.append(subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL))
        return processes[-1]

    yield add
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_survives_bad_files_and_a_lost_worker(cluster, add_worker, model_file, audio, tmp_path, monkeypatch):
    workers = [add_worker() for _ in range(2)]
    wait_until(lambda: len(cluster.scheduler.workers) == 2)
    good = ["accident", *map(str, range(40))]
    with monkeypatch.context() as patch:
        patch.setattr("dunnock.survey.workers.analyser.Analyser", FaultyAnalyser)
        folder = make_files(tmp_path / "faulty", "crash", "hang", *good)
        survey = run.analyze(model_file, folder, tmp_path / "a", scheduler=cluster.scheduler_address, timeout_s=1.5)
    assert statuses(survey) == {"crash": "failed", "hang": "failed"} | dict.fromkeys(good, "ok")
    assert sorted(str(worker.poll()) for worker in workers) == ["-9", "None"]

    run.analyze(model_file, audio, tmp_path / "there", scheduler=cluster.scheduler_address)
    run.analyze(model_file, audio, tmp_path / "here", workers=1)
    assert (tmp_path / "there/detections.csv").read_bytes() == (tmp_path / "here/detections.csv").read_bytes()
    assert not [name for name in cluster.scheduler.worker_plugins if name.startswith("dunnock")]


def test_a_file_that_kills_dask_workers_costs_one_file(cluster, add_worker, model_file, tmp_path, monkeypatch):
    monkeypatch.setattr("dunnock.survey.workers.analyser.Analyser", FaultyAnalyser)
    folder = make_files(tmp_path / "faulty", "a", "assassin", "b", "c")
    with ThreadPoolExecutor(1) as thread:
        survey = thread.submit(run.analyze, model_file, folder, tmp_path / "out", scheduler=cluster.scheduler_address)
        # In place of Dask's nanny, which does not replace a worker that dies within moments of starting.
        while not survey.done():
            worker = add_worker()
            wait_until(lambda worker=worker: survey.done() or worker.poll() is not None)
    assert statuses(survey.result()) == {"a": "ok", "assassin": "failed", "b": "ok", "c": "ok"}


@pytest.mark.parametrize(
    ("prelude", "cause"),
    [(WITHOUT_MOUNT, "cannot read"), (WITHOUT_DUNNOCK, "cannot import Dunnock")],
    ids=["mount", "dunnock"],
)
def test_the_jobs_of_an_unable_worker_go_elsewhere(
    prelude, cause, cluster, add_worker, model_file, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("dunnock.survey.workers.analyser.Analyser", FaultyAnalyser)
    names = list(map(str, range(120)))
    folder = make_files(tmp_path / "audio", *names)
    (folder / "dangling.wav").symlink_to("nowhere")
    with ThreadPoolExecutor(1) as thread:
        survey = thread.submit(run.analyze, model_file, folder, tmp_path / "out", scheduler=cluster.scheduler_address)
        # It joins late, and is alone at first, so it is offered every job.
        wait_until(lambda: cluster.scheduler.tasks)
        add_worker(prelude)
        wait_until(lambda: f"on {platform.node()} {cause}" in caplog.text)
        add_worker()
    assert statuses(survey.result()) == dict.fromkeys(names, "ok") | {"dangling": "failed"}
    assert caplog.text.count(cause) == 1


def test_with_no_able_worker_the_cause_is_named(cluster, add_worker, model_file, audio, tmp_path):
    add_worker(OTHER_VERSION)
    with pytest.raises(DunnockError, match=r"no Dask worker can .*it has version 0\.0\.1"):
        run.analyze(model_file, audio, tmp_path / "out", scheduler=cluster.scheduler_address, timeout_s=0.5)


def test_losing_the_scheduler_is_a_clear_error(cluster, model_file, audio, tmp_path):
    def close_when_busy():
        wait_until(lambda: cluster.scheduler.tasks)
        cluster.close()

    closer = threading.Thread(target=close_when_busy)
    closer.start()
    with pytest.raises(DunnockError, match="the same command continues"):
        run.analyze(model_file, audio, tmp_path / "out", scheduler=cluster.scheduler_address)
    closer.join()
