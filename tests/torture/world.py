"""Every process of the deployment, the links between them, and their disks."""

import contextlib

from buckets.minio import environment
from buckets.proxy import Proxy
from faults.network import Network
from faults.rig import Rig
from harness.cluster import Cluster
from harness.ports import Ports

from tests.interop.satellite.site import sync_flags
from tests.torture.disks import Disk, build_shim
from tests.torture.store import Store, StoreDisk
from tests.torture.warehouse import running_warehouse

# Small, so that background work is always under way, and so that caches are full early in a run:
# from then on more data must not mean more memory. No fault outlasts the retention.
FLAGS = (
    *("--cache", "2MiB", "--disk-cache", "4MiB", "--memtable", "256KiB", "--checkpoint", "32KiB"),
    *("--gc-retention", "20s"),
)
# Where the link to PostgreSQL listens. Both servers use it, since a sink has one URL.
WAREHOUSE_HOST = "127.0.0.13"


def _on(host, address):
    return f"{host}:{address.rsplit(':', 1)[1]}"


class World(Rig):
    """The source cluster "east" is the Rig. It duplicates to "west", of one node and one server."""

    def __init__(self, folder):
        self.folder = folder
        self.backups = folder / "backups"
        self.closed = False
        self.disks = {}  # by process
        self.http = {}  # by server: where it serves HTTP, and so devices
        self._ending = contextlib.ExitStack()
        self._ports = self._enter(contextlib.closing(Ports()))
        self._shim = build_shim(folder)
        self.store = Store(folder / "minio", self._ports.address())
        self._proxy = self._enter(Proxy(self.store.address))
        self._processes = [self.store]

    def close(self):
        """It only names a process that has died, so as not to hide the failure that ends a run."""
        self.closed = True
        with self._ending:
            for process in filter(lambda process: process.process, self._processes):
                if (status := process.process.poll()) is not None:
                    print(f"{process} had ended with status {status}")
                process.kill()

    def start(self):
        # Its tables' disk fills, and not its log's: without room for that it does not restart.
        tables = Disk(self._shim, "postgresql", self.folder / "postgresql" / "base")
        self.warehouse = self._enter(running_warehouse(self.folder / "postgresql", tables.env))
        self.disks |= {self.warehouse: tables, self.store: StoreDisk(self._proxy)}
        self.store.start()
        network = self._enter(Network())

        self.west = self._cluster("west", nodes=1)
        self.follower = self.west.add_server(start=False)
        self.http[self.follower] = self._ports.address()
        self.follower.args += ["--http", self.http[self.follower]]
        (self.follower_node,) = self.west.nodes
        self._adopt(self.follower, self.west.folder)  # which has its store too
        minio = self.store.minio
        east = self._cluster("east", store=minio.bucket().url, env=environment(minio.endpoint))
        super().__init__(east, network)
        self.west.start(servers=0)
        super().start()

        link = network.link(WAREHOUSE_HOST, self.warehouse.address)
        self._links |= {(server, self.warehouse): link for server in self.servers}

    def sink_url(self, database):
        address = self.warehouse.address
        return database.url.replace(address, _on(WAREHOUSE_HOST, address))

    @property
    def varves(self):
        """Every process of Varve's own."""
        return [*self.nodes, *self.servers, self.follower_node, self.follower]

    @property
    def survivors(self):
        """One of each kind, which the later faults do not end, so that a leak can show."""
        return [self.nodes[0], self.servers[0], self.follower]

    def isolate(self, process, state):
        self.cut([process], [*self.varves, self.store, self.warehouse], state)

    def heal(self):
        """Disks are freed last, so that what was killed must start on a full one."""
        self.warehouse.resume()
        for process in (self.store, self.follower_node, self.follower):
            if process.paused:
                process.resume()
            elif process.process is None:
                process.start()
        super().heal()
        for disk in self.disks.values():
            disk.free()
        for process in (self.store, *self.varves):
            process.check_alive()

    def stop(self):
        """Fails unless each process of Varve's stops cleanly."""
        for process in reversed(self.varves):
            process.stop()

    def _enter(self, context):
        return self._ending.enter_context(context)

    def _cluster(self, name, **options):
        flags = [*FLAGS, "--cluster-name", name]
        cluster = self._enter(Cluster(self.folder / name, flags=flags, **options))
        for node in cluster.nodes:
            self._adopt(node, node.data)
        return cluster

    def _adopt(self, process, folder):
        """Names it after its cluster, and makes `folder` its disk."""
        process.name = f"{process.data.parents[1].name}-{process.name}"
        self._processes.append(process)
        self.disks[process] = Disk(self._shim, process.name, folder)
        process.env = process.env | self.disks[process].env

    def _add_server(self, host):
        server = super()._add_server(host)
        store = self._proxy.endpoint.removeprefix("http://")
        self._links[server, self.store] = self._network.link(host, store)
        self._links[server, self.follower] = self._network.link(host, self.follower.address)
        self.http[server] = self._ports.address()
        server.args += sync_flags(self.folder, self.http[server])
        server.args += ["--remote", f"west={_on(host, self.follower.address)}"]
        server.env = server.env | {"AWS_ENDPOINT_URL": f"http://{_on(host, store)}"}
        self._adopt(server, server.data)
        return server
