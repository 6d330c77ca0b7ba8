"""Threads that each repeat one worker's step."""

import concurrent.futures
import threading


class Crew:
    """A context manager. A worker's `step()` gives the seconds to rest before its next one."""

    def __init__(self, workers):
        self._workers = workers
        self._stopping = threading.Event()
        self._pool = concurrent.futures.ThreadPoolExecutor(len(workers))

    def __enter__(self):
        self._running = [self._pool.submit(self._repeat, worker) for worker in self._workers]
        return self

    def __exit__(self, failure, *_):
        """After a failure it does not wait, since a step may be stuck until the processes end."""
        self._stopping.set()
        self._pool.shutdown(wait=not failure)
        if not failure:
            self.raise_failures()

    def raise_failures(self):
        for future in self._running:
            if future.done():
                future.result()

    def _repeat(self, worker):
        while not self._stopping.wait(worker.step()):
            pass
