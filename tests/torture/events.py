"""What happened in a run: a log of it, and counts."""

import collections
import datetime
import threading


class Events:
    """For any thread. Times are in UTC, as in the processes' logs."""

    def __init__(self, path):
        self.counts = collections.Counter()
        self._file = path.open("w", buffering=1)
        self._lock = threading.Lock()

    def close(self):
        self._file.close()

    def count(self, name, times=1):
        with self._lock:
            self.counts[name] += times

    def log(self, text):
        now = datetime.datetime.now(datetime.UTC).strftime("%T.%f")[:-3]
        with self._lock:
            self._file.write(f"{now} {text}\n")

    def say(self, text):
        """Logs it, and prints it too."""
        self.log(text)
        print(text, flush=True)

    def shortfalls(self, required):
        return [
            f"the run was too idle: {name}: {self.counts[name]}, and it needs {least:.0f}"
            for name, least in required.items()
            if self.counts[name] < least
        ]
