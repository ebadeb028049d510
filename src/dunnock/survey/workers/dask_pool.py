"""Jobs on a Dask cluster. Each Dask worker holds a local pool, so a bad file cannot take a Dask worker down."""

import asyncio
import logging
import os
import pickle
import platform
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from dunnock import __version__
from dunnock.errors import DunnockError
from dunnock.survey.workers.jobs import Job, Outcome, failure
from dunnock.survey.workers.local_pool import ATTEMPTS

log = logging.getLogger(__name__)

_RECOUNT_EVERY_S = 2.0
_RETRY_EVERY_S = 0.5


class DaskPool:
    """A pool on a cluster. Jobs move to other workers if theirs dies, cannot run Dunnock or cannot see the files."""

    def __init__(self, make_analyser: bytes, timeout_s: float, address: str, folder: Path) -> None:
        self._address, self._timeout_s = address, timeout_s
        # Named after the survey, so that the next run replaces the processes that a killed one left on the cluster.
        self._plugin = f"dunnock-{uuid.uuid5(uuid.NAMESPACE_URL, platform.node() + folder.as_uri()).hex}"
        self._threads_by_worker: dict[str, int] = {}
        self._counted_at = -inf
        self._hosts_reported: set[str] = set()
        self._one_at_a_time = asyncio.Lock()
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise DunnockError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._loop = self._client.sync(_running_loop)
        try:
            self._client.register_plugin(_make_plugin(make_analyser, timeout_s), name=self._plugin)
        except Exception as error:
            self.close()
            raise DunnockError(f"the cluster at {address} cannot take the work: {error}") from None

    def cores(self) -> int:
        if time.monotonic() - self._counted_at >= _RECOUNT_EVERY_S:
            try:
                threads_by_worker = self._client.nthreads()
            except (OSError, RuntimeError, AttributeError):
                raise self._scheduler_lost() from None
            if not threads_by_worker and (self._threads_by_worker or self._counted_at == -inf):
                log.info("Waiting for workers to join %s", self._address)
            self._threads_by_worker, self._counted_at = threads_by_worker, time.monotonic()
        # Tasks that wait are what makes an adaptive cluster grow.
        return max(sum(self._threads_by_worker.values()), 1)

    def submit(self, jobs: Sequence[Job]) -> Future[list[Outcome]]:
        # Not Dask's own executor, which never completes a task whose result is lost and whose second run fails.
        return asyncio.run_coroutine_threadsafe(self._run(jobs), self._loop)

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(Exception):
                self._client.unregister_worker_plugin(self._plugin)
        self._client.close()

    async def _run(self, jobs: Sequence[Job]) -> list[Outcome]:
        try:
            return await self._run_on_able_workers(jobs)
        except KilledWorker:
            # They may only have been waiting on the workers that died. One by one, only the cause dies again.
            async with self._one_at_a_time:
                return [await self._run_alone(job) for job in jobs]

    async def _run_alone(self, job: Job) -> Outcome:
        for _ in range(ATTEMPTS):
            with suppress(KilledWorker):
                return (await self._run_on_able_workers([job]))[0]
        return failure(job, "the Dask workers that it was given to died")

    async def _run_on_able_workers(self, jobs: Sequence[Job]) -> list[Outcome]:
        """Pass the jobs that a worker cannot do to the others. If none can, wait a while for one that can."""
        done: dict[Job, Outcome] = {}
        unable: set[str] = set()
        waited_s = 0.0
        while left := [job for job in jobs if job not in done]:
            worker, host, problem, outcomes = await self._run_once(left, self._threads_by_worker.keys() - unable)
            for job, (outcome, readable_there) in zip(left, outcomes, strict=False):
                if readable_there or not os.access(job.path, os.R_OK):
                    done[job] = outcome
                else:
                    problem = f"cannot read {job.path}"
            if not problem:
                break
            unable.add(worker)
            if host not in self._hosts_reported:
                self._hosts_reported.add(host)
                log.warning("A Dask worker on %s %s; its jobs go to other workers", host, problem)
            if unable.issuperset(self._threads_by_worker):
                if waited_s >= self._timeout_s:
                    raise DunnockError(
                        f"no Dask worker can do the work: the one on {host} {problem}. Each needs this version of "
                        "Dunnock, and the recordings under the same paths; then the same command continues"
                    )
                await asyncio.sleep(_RETRY_EVERY_S)
                waited_s += _RETRY_EVERY_S
        return [done[job] for job in jobs]

    async def _run_once(self, jobs: Sequence[Job], preferred: set[str]) -> Any:
        if self._client.status != "running":
            raise self._scheduler_lost()
        # Only a preference, or the task would wait for ever if those workers left.
        narrowed = 0 < len(preferred) < len(self._threads_by_worker)
        where: dict[str, Any] = {"workers": preferred, "allow_other_workers": True} if narrowed else {}
        # As bytes, which a worker without Dunnock can receive.
        name, pickled_jobs = self._plugin, pickle.dumps(jobs)

        def run_jobs() -> Any:  # Local, and so pickled by value, as the plugin is.
            plugin: Any = get_worker().plugins[name]
            return plugin.run(pickled_jobs)

        try:
            return await self._client.submit(run_jobs, pure=False, **where)
        except (CancelledError, asyncio.CancelledError):
            raise self._scheduler_lost() from None

    def _scheduler_lost(self) -> DunnockError:
        return DunnockError(f"lost the Dask scheduler at {self._address}; the same command continues from here")


async def _running_loop() -> asyncio.AbstractEventLoop:
    return asyncio.get_running_loop()


def _make_plugin(make_analyser: bytes, timeout_s: float) -> WorkerPlugin:
    """Make the plugin that the scheduler sends, with the model, once to each worker, also to those that join later.

    A local class is pickled by value. It imports Dunnock only when it runs, so that a worker without it can say so.
    """
    version = __version__

    class LocalPoolPlugin(WorkerPlugin):
        def setup(self, worker: Any) -> None:
            self.address, self.problem, self.pool = worker.address, "", None
            try:
                from dunnock import __version__ as installed

                if installed != version:
                    raise ImportError(f"it has version {installed}, not {version}")
                from dunnock.survey.workers.local_pool import LocalPool
            except ImportError as error:
                self.problem = f"cannot import Dunnock ({error})"
            else:
                self.pool = LocalPool(timeout_s, worker.state.nthreads)
                self.pool.load(make_analyser)

        def run(self, pickled_jobs: bytes) -> tuple[str, str, str, list[Any]]:
            """Give the worker's address, host and problem, and each job's outcome with whether its file is readable."""
            outcomes = []
            if self.pool and not self.problem:
                from dunnock.errors import DunnockError

                jobs = pickle.loads(pickled_jobs)
                try:
                    results = zip(jobs, self.pool.submit(jobs).result(), strict=True)
                    outcomes = [(outcome, os.access(job.path, os.R_OK)) for job, outcome in results]
                except DunnockError as error:
                    self.problem = f"cannot work ({error})"
            return self.address, platform.node(), self.problem, outcomes

        def teardown(self, worker: Any) -> None:
            if self.pool:
                self.pool.close()

    return LocalPoolPlugin()
