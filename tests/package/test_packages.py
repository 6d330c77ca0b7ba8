"""Varve as others get it: from a fresh clone, installed in a prefix, as a .deb, and as a library.

Each build here takes its objects from ccache. Nothing is installed outside temporary folders.
"""

import contextlib
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from harness.server import PATIENCE, ROOT, eventually

# Room for a build with an empty cache.
pytestmark = pytest.mark.timeout(7200)

LAKES_PRINTS = 'now 14.1, before 12.5\n{"lake/depth":14.1}\n'
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith(("VARVE_", "GIT_"))}
ENVIRONMENT["PATH"] += ":/usr/sbin:/sbin"


def run(*command, cwd, **variables):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=ENVIRONMENT | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The URL of a repository with this checkout's files, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    run("git", "init", "-q", "-b", "main", cwd=folder)
    git = ["git", f"--git-dir={folder}/.git", f"--work-tree={ROOT}"]
    run(*git, "add", "--all", cwd=ROOT)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    run(*git, *settings, "commit", "-qm", "Test", "--no-gpg-sign", "--no-verify", cwd=ROOT)
    return folder.as_uri()


@pytest.fixture(scope="module")
def made(repository, tmp_path_factory):
    """A folder with the packages and the `prefix` that a fresh clone made. The clone is gone."""
    folder = tmp_path_factory.mktemp("made")
    clone = folder / "clone"
    run("git", "clone", "-q", repository, clone, cwd=folder)
    for package in run("./dev", "package", cwd=clone, DPKG_DEB_COMPRESSOR_TYPE="none").splitlines():
        shutil.move(package, folder)
    run("cmake", "--install", "build", "--strip", "--prefix", folder / "first", cwd=clone)
    (folder / "first").rename(folder / "moved prefix")
    shutil.rmtree(clone)
    return folder


@pytest.fixture
def prefix(made):
    return made / "moved prefix"


class System:
    """A root of its own for dpkg, which knows this machine's packages and so checks Depends."""

    def __init__(self, root):
        self.root = root
        for folder in ("etc", "var/lib/dpkg/info", "var/lib/dpkg/updates"):
            (root / folder).mkdir(parents=True)
        known = Path("/var/lib/dpkg/status").read_text().split("\n\n")
        others = [entry for entry in known if not entry.startswith("Package: varve")]
        (root / "var/lib/dpkg/status").write_text("\n\n".join(others))

    def dpkg(self, *arguments):
        options = [f"--root={self.root}", f"--log={self.root}/log", "--force-script-chrootless"]
        return run("fakeroot", "dpkg", *options, "--path-include=*", *arguments, cwd=self.root)


@pytest.fixture
def system(made, tmp_path):
    installed = System(tmp_path / "root")
    installed.dpkg("--install", *made.glob("*.deb"))
    return installed


@contextlib.contextmanager
def serving(varve, folder, *arguments, **variables):
    """Runs a server or a journal node on free ports, and gives its address."""
    log = folder / "log.txt"
    command = [varve, *arguments, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    with log.open("w") as errors:
        server = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT | variables, stderr=errors)
    try:

        def address():
            assert server.poll() is None, log.read_text()
            return re.search(r"listening on (\S+:\d+)\s", log.read_text())

        yield eventually(address, "it to listen")[1]
        server.terminate()
        assert server.wait(PATIENCE) == 0, log.read_text()
    finally:
        server.kill()
        server.wait()


def import_query_and_sink(varve, folder, address):
    def call(*arguments):
        return run(varve, *arguments, cwd=folder, VARVE_SERVER=address)

    (folder / "lake.csv").write_text("name,depth\nTarn,12\nMere,31\n")
    call("import", "lakes", "lake.csv", "--key", "name")
    total = "[:find (sum ?d) . :where [_ :lake/depth ?d]]"
    assert json.loads(call("query", "lakes", total, "--format", "json")) == 43

    # One sink is built in. The other is a program, which the server must find by itself.
    (folder / "config.json").write_text(json.dumps({"path": str(folder / "named.db")}))
    call("sink", "add", "lakes", "own", "sqlite:own.db")
    connector = ["--connector", "varve-sqlite", "--connector-config", "config.json"]
    call("sink", "add", "lakes", "named", *connector)
    for sink in ("own", "named"):
        call("sink", "wait", "lakes", sink, "--timeout", f"{PATIENCE}s")
        with contextlib.closing(sqlite3.connect(folder / f"{sink}.db")) as copy:
            assert dict(copy.execute("SELECT name, depth FROM lake")) == {"Tarn": 12, "Mere": 31}


def test_installed_from_a_fresh_clone_it_imports_queries_and_runs_sinks(prefix, tmp_path):
    varve = prefix / "bin/varve"
    with serving(varve, tmp_path, "serve") as address:
        import_query_and_sink(varve, tmp_path, address)


def test_the_deb_runs_as_its_unit_says_and_a_purge_keeps_the_data(system, tmp_path):
    root = system.root
    varve = root / "usr/bin/varve"
    assert re.search(
        r"^varve:.*:/var/lib/varve:.*nologin$", (root / "etc/passwd").read_text(), re.M
    )
    assert (root / "etc/varve/varve.env").stat().st_mode & 0o777 == 0o600

    def as_the_unit(name):
        """Its command, with the paths moved into the root."""
        unit = (root / "lib/systemd/system" / name).read_text()
        command, flag, config = re.search(r"^ExecStart=/usr/bin/varve (.*)", unit, re.M)[1].split()
        data = tomllib.loads(Path(f"{root}{config}").read_text())["data"]
        state = re.search(r"^StateDirectory=(.*)", unit, re.M)[1]
        assert Path(data).is_relative_to(f"/var/lib/{state}")
        return command, flag, f"{root}{config}", "--data", f"{root}{data}"

    with serving(varve, tmp_path, *as_the_unit("varve-journal.service")):
        pass
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"varve-test-{os.getpid()}"
        systemd.bind(f"\0{name}")
        systemd.settimeout(PATIENCE)
        with serving(
            varve, tmp_path, *as_the_unit("varve.service"), NOTIFY_SOCKET=f"@{name}"
        ) as at:
            assert systemd.recv(100) == b"READY=1"
            import_query_and_sink(varve, tmp_path, at)

    kept = shutil.copy(varve, tmp_path)
    system.dpkg("--remove", "varve")
    assert not varve.exists()
    assert (root / "etc/varve/varve.toml").exists()
    assert "the data in /var/lib/varve is kept" in system.dpkg("--purge", "varve")
    assert not (root / "etc/varve").exists()
    assert "Tarn" in run(kept, "export", "lakes", "lake", "--data", "var/lib/varve/data", cwd=root)


def test_an_upgrade_keeps_the_settings_and_a_purge_disables_the_units(system, made):
    config = system.root / "etc/varve/varve.toml"
    config.write_text('data = "/srv/varve"\n')
    wanted = system.root / "etc/systemd/system/multi-user.target.wants/varve.service"
    assert not wanted.is_symlink()
    run("systemctl", f"--root={system.root}", "enable", "varve", cwd=made)

    system.dpkg("--install", *made.glob("varve_*.deb"))
    assert config.read_text() == 'data = "/srv/varve"\n'
    assert wanted.is_symlink()
    system.dpkg("--purge", "varve")
    assert not wanted.is_symlink()


def test_systemd_accepts_the_units(system):
    units = system.root / "lib/systemd/system"
    (units / "sysinit.target").write_text("[Unit]\nDescription=What every service requires\n")
    verify = ["systemd-analyze", f"--root={system.root}", "--man=no", "verify"]
    names = ["varve.service", "varve-journal.service"]
    done = subprocess.run([*verify, *names], capture_output=True, text=True, timeout=PATIENCE)
    # It only warns of a setting that it does not know.
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_the_commented_settings_are_real(system):
    for command, name in (("serve", "varve"), ("journal", "journal")):
        text = (system.root / f"etc/varve/{name}.toml").read_text()
        keys = set(tomllib.loads(re.sub(r"^#(?=\w)", "", text, flags=re.M)))
        usage = run(system.root / "usr/bin/varve", command, "--help", cwd=system.root)
        assert "listen" in keys
        assert keys <= set(re.findall(r"^ +--([\w-]+)", usage, re.M))


def test_the_deb_has_its_dependencies_completions_and_notices(system, made):
    depends = run("dpkg-deb", "--field", *made.glob("varve_*.deb"), "Depends", cwd=made)
    assert re.search(r"libc6 \(>=.*libgrpc\+\+.*libpq5", depends)
    share = system.root / "usr/share"
    for shell, path in {
        "bash": "bash-completion/completions/varve",
        "zsh": "zsh/vendor-completions/_varve",
        "fish": "fish/vendor_completions.d/varve.fish",
    }.items():
        printed = run(system.root / "usr/bin/varve", "completion", shell, cwd=made)
        assert (share / path).read_text() == printed
    assert "Niels Lohmann" in (share / "doc/varve/copyright").read_text()
    assert "@codemirror/view" in (share / "doc/varve/THIRD-PARTY-NOTICES.txt").read_text()
    assert (share / "doc/varve/docs/install.md").exists()


def test_find_package_finds_a_moved_prefix(prefix, made, tmp_path):
    example = prefix / "share/doc/varve/examples/library"
    run("cmake", "-GNinja", "-S", example, "-B.", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", ".", cwd=tmp_path)
    assert run("./lakes", cwd=tmp_path) == LAKES_PRINTS

    # varve-dev has the same files, and brings each library that they name.
    [package] = made.glob("varve-dev_*.deb")
    run("dpkg-deb", "--extract", package, "unpacked", cwd=tmp_path)
    for name in ("include/varve/varve.h", "lib/libvarve.a", "lib/cmake/Varve/VarveConfig.cmake"):
        assert (tmp_path / "unpacked/usr" / name).read_bytes() == (prefix / name).read_bytes()
    cache = (tmp_path / "CMakeCache.txt").read_text()
    libraries = re.findall(r"^Varve_.*_LIBRARY:FILEPATH=(.*)", cache, re.M)
    owners = re.findall(r"^[^:]+", run("dpkg-query", "--search", *libraries, cwd=made), re.M)
    depends = run("dpkg-deb", "--field", package, "Depends", cwd=made)
    assert set(owners) <= set(depends.strip().split(", "))


def look_like_a_checkout(build):
    """Links what was fetched to where ./dev has it, since ccache tells compiles by those paths."""
    source, binary = build / "_deps/varve-src", build / "_deps/varve-build"
    for entry in list(source.iterdir()):
        entry.rename(build.parent / entry.name)
    source.rmdir()
    source.symlink_to(build.parent)
    for name in ("src", "generated"):
        (binary / name).rename(build / name)
        (binary / name).symlink_to(build / name)


@pytest.mark.usefixtures("made")  # which fills the cache
def test_fetch_content_builds_only_the_library(repository, tmp_path):
    example = shutil.copytree(ROOT / "examples/library", tmp_path / "example")
    build = tmp_path / "outside/build"
    build.mkdir(parents=True)
    release = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"][0]
    settings = release["cacheVariables"] | {"VARVE_GIT_URL": repository}
    run("cmake", "-GNinja", example, *(f"-D{k}={v}" for k, v in settings.items()), cwd=build)

    cache = (build / "CMakeCache.txt").read_text()
    sought = " ".join(re.findall(r"^(\w[^:]*):", cache, re.M)).lower()
    assert "protobuf" in sought
    assert not re.findall("grpc|thrift|node|npm|curl|sqlite|simdjson|cli11|gtest|mimalloc_", sought)

    look_like_a_checkout(build)
    stats = tmp_path / "ccache.log"
    sloppiness = re.search(r"CCACHE_SLOPPINESS=(\S+)", (ROOT / "dev").read_text())[1]
    ccache = {"BASEDIR": tmp_path, "NOHASHDIR": 1, "SLOPPINESS": sloppiness, "STATSLOG": stats}
    run("cmake", "--build", ".", cwd=build, **{f"CCACHE_{k}": v for k, v in ccache.items()})
    assert run("./lakes", cwd=build) == LAKES_PRINTS
    compiled = re.findall(r"^# (.*)\ncache_miss$", stats.read_text(), re.M)
    assert [name for name in compiled if "lakes" not in name] == [], "these missed the cache"
