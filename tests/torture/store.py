"""MinIO, as a process that can be killed and paused like the others, and whose disk can fill."""

from buckets.minio import Minio, start_minio
from buckets.proxy import s3_error
from harness.cluster import Process

STORAGE_FULL = s3_error(
    507, "XMinioStorageFull", "Storage backend has reached its minimum free drive threshold."
)


class Store(Process):
    def __init__(self, folder, address):
        super().__init__(folder, address, [], {})
        self.minio = Minio(address)

    def start(self, wait=True):
        """Always waits."""
        self.process = start_minio(self.data.parent, self.minio)


class StoreDisk:
    """Like a Disk. Go bypasses the shim, so `proxy` gives uploads a full MinIO's answer."""

    def __init__(self, proxy):
        self._full = False
        self._refusals = 0
        proxy.rule = self._meet

    def fill(self):
        self._refusals = 0
        self._full = True

    def refusals(self):
        return self._refusals

    def free(self):
        self._full = False

    def _meet(self, exchange):
        if not self._full or exchange.command != "PUT":
            return None
        self._refusals += 1
        return STORAGE_FULL
