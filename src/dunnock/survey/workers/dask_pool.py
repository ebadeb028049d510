"""Jobs on a Dask cluster. Each Dask thread drives a worker process, so a bad file cannot take a Dask worker down."""

import asyncio
import logging
import platform
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from dunnock import __version__
from dunnock.errors import DunnockError
from dunnock.survey.workers.jobs import Job, Outcome, Work, failure
from dunnock.survey.workers.processes import ATTEMPTS, Crew

log = logging.getLogger(__name__)

_RECOUNT_EVERY_S = 2.0


class _CrewPlugin(WorkerPlugin):
    """The scheduler gives this, and so the model, once to each worker, also to those that join later."""

    def __init__(self, work: Work, patience_s: float) -> None:
        self._work, self._patience_s = work, patience_s

    def setup(self, worker: Any) -> None:
        self.crew = Crew(self._work, self._patience_s, start=worker.state.nthreads)

    def teardown(self, worker: Any) -> None:
        self.crew.close()


def _run_jobs(plugin: str, version: str, jobs: Sequence[tuple[Any, ...]]) -> list[Outcome]:
    if version != __version__:
        raise DunnockError(f"a Dask worker has Dunnock {__version__} and this machine {version}; install the same")
    holder: Any = get_worker().plugins[plugin]
    outcomes: list[Outcome] = holder.crew.run([Job(*job) for job in jobs])
    return outcomes


class DaskPool:
    def __init__(self, work: Work, patience_s: float, address: str, folder: Path) -> None:
        self._address = address
        # Named after the survey, so that the next run replaces the processes that a killed one left on the cluster.
        self._plugin = f"dunnock-{uuid.uuid5(uuid.NAMESPACE_URL, platform.node() + folder.as_uri()).hex}"
        self._losses: Counter[Job] = Counter()
        self._cores, self._counted = -1, -_RECOUNT_EVERY_S
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise DunnockError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._loop = cast(Any, self._client.loop).asyncio_loop
        try:
            self._client.register_plugin(_CrewPlugin(work, patience_s), name=self._plugin)
        except Exception as error:
            self.close()
            raise DunnockError(
                f"the cluster at {address} cannot run Dunnock; is it installed there? ({error})"
            ) from None

    def cores(self) -> int:
        if time.monotonic() - self._counted >= _RECOUNT_EVERY_S:
            try:
                cores = sum(self._client.nthreads().values())
            except (OSError, RuntimeError, AttributeError):
                raise self._lost() from None
            if cores == 0 != self._cores:
                log.info("Waiting for workers to join %s", self._address)
            self._cores, self._counted = cores, time.monotonic()
        # Tasks that wait are what makes an adaptive cluster grow.
        return max(self._cores, 1)

    def submit(self, jobs: Sequence[Job]) -> Future[list[Outcome]]:
        if self._client.status != "running":
            raise self._lost()
        # Not Dask's own executor, which never completes a task whose result is lost and whose second run fails.
        return asyncio.run_coroutine_threadsafe(self._run(jobs), self._loop)

    async def _run(self, jobs: Sequence[Job]) -> list[Outcome]:
        plain = [tuple(job) for job in jobs]
        outcomes: list[Outcome] = await self._client.submit(_run_jobs, self._plugin, __version__, plain, pure=False)
        return outcomes

    def collect(self, jobs: Sequence[Job], task: Future[list[Outcome]]) -> list[Outcome] | None:
        try:
            return task.result()
        except CancelledError:
            raise self._lost() from None
        except KilledWorker:
            # Dask has tried it on several workers, and each died; it may only have been waiting there.
            self._losses.update(jobs)
            if len(jobs) > 1 or self._losses[jobs[0]] <= ATTEMPTS:
                return None
            return [failure(jobs[0], "the Dask workers that it was given to died")]

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(Exception):
                self._client.unregister_worker_plugin(self._plugin)
        self._client.close()

    def _lost(self) -> DunnockError:
        return DunnockError(f"lost the Dask scheduler at {self._address}; the same command continues from here")
