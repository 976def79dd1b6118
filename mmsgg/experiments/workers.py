"""Spreading the runs of a comparison over the GPUs or the cores of one machine."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Self

import torch
from mmengine.logging import print_log

from mmsgg.utils import InputError
from mmsgg.utils.devices import checked_device

from .runs import Run

# What one run is taken to need, when their number is left open.
MEMORY_GB = 4


def devices_for(device: str | None, jobs: int | None) -> list[str | None]:
    """Return a device for each run at a time; None leaves the config's own.

    Args:
        jobs: By default one for each GPU, or on the CPU one for each of torch's threads.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f'The number of jobs is {jobs}, but must be at least 1.')
    chosen = checked_device(device)
    if chosen.type == 'cuda' and chosen.index is None and jobs != 1:
        count = torch.cuda.device_count()
        return [f'cuda:{slot % count}' for slot in range(jobs or count)]
    if jobs is None and chosen.type == 'cpu':
        jobs = torch.get_num_threads()
        if hasattr(os, 'sysconf'):
            memory = os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE')
            jobs = min(jobs, int(memory / (MEMORY_GB * 1e9)))
    return [None] * (jobs or 1)


class Workers:
    """Executes runs: in this process if there is one device, else in a lasting process for each."""

    def __init__(self, devices: Sequence[str | None]) -> None:
        self.devices = devices
        self._pools: dict[int, ProcessPoolExecutor] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: Any, *_: Any) -> None:
        for pool in self._pools.values():
            if error is None:
                pool.shutdown()
            else:
                pool.kill_workers()

    def execute(self, runs: Sequence[Run], split: str) -> dict[Run, InputError]:
        """Give each run its scores on ``split``. One that fails does not stop the others.

        Returns:
            The fault of each run that failed.
        """
        faults = {}
        parallel = len(self.devices) > 1 and len(runs) > 1
        ended = self._side_by_side(runs, split) if parallel else self._in_turn(runs, split)
        for number, (run, result) in enumerate(ended, 1):
            if isinstance(result, InputError):
                faults[run], news = result, f'failed: {result}'
            else:
                run.content, run.outdated, news = result.content, False, f'is scored on {split}.'
            print_log(f'Run {number} of {len(runs)}, {run.cfg.work_dir}, {news}', 'current')
        return faults

    def _in_turn(self, runs: Sequence[Run], split: str) -> Iterator[tuple[Run, Run | InputError]]:
        return ((run, _attempt(run, split, self.devices[0])) for run in runs)

    def _side_by_side(
        self, runs: Sequence[Run], split: str
    ) -> Iterator[tuple[Run, Run | InputError]]:
        waiting, free = list(runs), list(range(min(len(self.devices), len(runs))))[::-1]
        threads = max(torch.get_num_threads() // len(free), 1)
        active: dict[Future[Run | InputError], tuple[Run, int]] = {}
        while waiting or active:
            # A run whose next stage another is training would hold a device only to wait.
            taken = {run.store.first_missing() for run, _ in active.values()} - {None}
            ready = (run for run in waiting if run.store.first_missing() not in taken)
            if free and (run := next(ready, None)) is not None:
                waiting.remove(run)
                device = self.devices[slot := free.pop()]
                active[self._pool(slot).submit(_attempt, run, split, device, threads)] = run, slot
                print_log(f'Started {run.cfg.work_dir}; its logs are there.', 'current')
                continue
            for future in wait(active, timeout=1, return_when=FIRST_COMPLETED).done:
                run, slot = active.pop(future)
                free.append(slot)
                try:
                    yield run, future.result()
                except BrokenProcessPool:
                    del self._pools[slot]
                    cause = 'its process was killed, perhaps for lack of memory. Try fewer --jobs.'
                    yield run, InputError(cause)

    def _pool(self, slot: int) -> ProcessPoolExecutor:
        if slot not in self._pools:
            context = multiprocessing.get_context('spawn')  # CUDA does not survive a fork
            self._pools[slot] = ProcessPoolExecutor(1, context, _start_worker)
        return self._pools[slot]


def _attempt(
    run: Run, split: str, device: str | None, threads: int | None = None
) -> Run | InputError:
    if threads is not None:
        torch.set_num_threads(threads)
    try:
        return run.execute(split, device)
    except InputError as error:
        return error.with_traceback(None)  # which would keep the model alive


def _start_worker() -> None:
    """Keep the worker's log off the terminal, and end it with a comparison that is killed."""

    def end_with(parent: Any) -> None:
        parent.join()
        os._exit(1)

    multiprocessing.set_start_method(None, force=True)  # mmengine chooses one for its loaders
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    threading.Thread(target=end_with, args=[multiprocessing.parent_process()], daemon=True).start()
