"""Choosing a run's pool of workers, and starting it."""

import logging
import pickle
from collections.abc import Collection
from functools import partial
from pathlib import Path

from dunnock.errors import UsageError
from dunnock.parallel import core_count
from dunnock.survey.identity.inputs import InputFile
from dunnock.survey.workers.jobs import Pool
from dunnock.survey.workers.local_pool import LocalPool

log = logging.getLogger(__name__)

# A worker takes a second to start, which less work than this does not repay. The bytes are two minutes of MP3.
_BYTES_PER_WORKER, _FILES_PER_WORKER = 2 * 1024**2, 32
_BYTES_PER_JOB = 16 * 1024**2  # about, where a long file is split


class Workers:
    """A run's workers: `count` local processes, or as many as are worth starting, or a Dask `scheduler`'s cluster."""

    def __init__(self, count: int | None, scheduler: str | None, timeout_s: float, folder: Path) -> None:
        self._count, self._scheduler, self._timeout_s, self._folder = count, scheduler, timeout_s, folder
        self._early: LocalPool | None = None

    def start_early(self, files: Collection[InputFile]) -> None:
        """Let local workers import their libraries while this process imports its own."""
        if not self._scheduler:
            self._early = self._local_pool(files)

    def pool(
        self, files: Collection[InputFile], model_file: bytes, channel: int | None, *, keep: bool, memory_bytes: int
    ) -> Pool:
        """Start the pool that analyses these files, and `keep`s their descriptions or not. The caller closes it.

        Each worker needs `memory_bytes`, and by default there are no more of them than the free memory holds.
        """
        import psutil

        from dunnock.survey.workers.analyser import Analyser

        cores = core_count()
        has_spare_cores = not self._scheduler and len(files) < cores <= (self._count or cores)
        make_analyser = pickle.dumps(partial(Analyser, model_file, channel, has_spare_cores, keep=keep))
        if self._scheduler:
            try:
                from dunnock.survey.workers.dask_pool import DaskPool
            except ModuleNotFoundError:
                raise UsageError("--scheduler needs Dask: in the Dunnock folder, pip install '.[dask]'") from None
            return DaskPool(make_analyser, self._timeout_s, self._scheduler, self._folder)
        pool = self._early or self._local_pool(files)
        room = max(1, psutil.virtual_memory().available // memory_bytes)
        if not self._count and room < pool.cores():
            log.info("Using %d worker(s), as each needs about %.1f GB of memory", room, memory_bytes / 1e9)
        pool.load(make_analyser, self._count or room)
        return pool

    def close(self) -> None:
        """Stop the workers that started early, in case no work came."""
        if self._early:
            self._early.close()

    def _local_pool(self, files: Collection[InputFile]) -> LocalPool:
        total_bytes = sum(max(file.size, 0) for file in files)
        jobs = len(files) + total_bytes // _BYTES_PER_JOB
        worthwhile = min(jobs, 1 + len(files) // _FILES_PER_WORKER + total_bytes // _BYTES_PER_WORKER)
        return LocalPool(self._timeout_s, self._count or min(core_count(), worthwhile), start=worthwhile)
