"""A pytest plugin: sites that sync, and devices to connect to them."""

import contextlib
import shutil

import pytest
from harness.ports import Ports

from tests.interop.satellite import install, tracker
from tests.interop.satellite.device import Device, Driver
from tests.interop.satellite.site import LoneSite


@pytest.fixture(scope="session")
def satellite_packages():
    return install.node_modules()


@pytest.fixture(scope="session")
def satellite_driver(tmp_path_factory, satellite_packages):
    folder = tmp_path_factory.mktemp("satellite")
    install.lay_out_driver(folder, satellite_packages)
    with contextlib.closing(Driver(folder)) as driver:
        yield driver


@pytest.fixture
def sync_ports():
    with contextlib.closing(Ports()) as ports:
        yield ports


@pytest.fixture
def bare_site(tmp_path, sync_ports):
    """A server with no database yet."""
    with LoneSite(tmp_path / "site", sync_ports) as site:
        yield site


@pytest.fixture(scope="session")
def tracker_templates(tmp_path_factory):
    """A data folder for each set of rules, which is quicker to copy than to make."""
    folders = {}
    with contextlib.closing(Ports()) as ports:
        for name, rules in {"open": tracker.OPEN, "guarded": tracker.GUARDED}.items():
            with LoneSite(tmp_path_factory.mktemp(name), ports) as site:
                folders[name] = site.create(rules).server.data
    return folders


def copied_site(folder, ports, template):
    site = LoneSite(folder, ports)
    shutil.copytree(template, site.server.data)
    site.tables = tracker.TABLES
    return site


@pytest.fixture
def open_site(tmp_path, sync_ports, tracker_templates):
    """The tracker, in which everybody may do everything."""
    with copied_site(tmp_path / "site", sync_ports, tracker_templates["open"]) as site:
        yield site


@pytest.fixture
def guarded_site(tmp_path, sync_ports, tracker_templates):
    """The tracker, in which a project is for its members."""
    with copied_site(tmp_path / "site", sync_ports, tracker_templates["guarded"]) as site:
        yield site


@pytest.fixture(params=["0.12", "0.10"])
def client_version(request):
    """A test that names this runs with both clients, and any other with 0.12."""
    return request.param


class Devices:
    def __init__(self, driver, folder, version):
        self._driver = driver
        self._folder = folder
        self._version = version
        self.all = []

    def new(self, site, user="ann", version=None, **options):
        """One that has not connected yet."""
        version = version or self._version
        device = Device(self._driver, self._folder, site, user, version, **options)
        self.all.append(device)
        device.open()
        return device

    def online(self, site, user="ann", *tables, **options):
        """One that has connected, and holds all that it may read of these tables."""
        device = self.new(site, user, **options)
        device.connect()
        for table in tables:
            device.subscribe(table)
        return device

    def crashes(self):
        """What the clients threw, since the last call, where no app could catch it."""
        return self._driver.call("crashes")


@pytest.fixture
def devices(request, tmp_path, satellite_driver):
    """Opens devices. The test fails if a client throws what would have ended its app."""
    both = "client_version" in request.fixturenames
    version = request.getfixturevalue("client_version") if both else "0.12"
    start = len(satellite_driver.log())
    made = Devices(satellite_driver, tmp_path, version)
    yield made
    for device in made.all:
        if device.is_open:
            device.close()
    print(f"--- the clients\n{satellite_driver.log()[start:][-6000:]}")
    assert made.crashes() == []
