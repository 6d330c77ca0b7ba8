"""What running servers show: their metrics, and the keys of the commands' JSON."""

import json
import shlex

from harness.cli import Cli
from harness.monitoring import fetch
from harness.server import ROOT, eventually
from prometheus_client.parser import text_string_to_metric_families

from compatibility.interfaces.sources import metric_names

ONLY_WITH_TLS = "varve_tls_certificate_expiry_timestamp_seconds"
SLOW_QUERY = "[:find (count ?n) . :where [(range 300000) [?n ...]]]"
ON_A_SERVER = [
    "status",
    "db stats lakes",
    "db create new",
    "db fork lakes branch",
    "db index branch",
    "db delete branch",
    "db gc",
    "transact new forms.edn",
    "log fork --from 5",
    """history lakes '[:lake/name "Pool"]'""",
    "import new pier.csv",
    "table list new",
    "backup fork more",
    "restore more restored",
    "sink list lakes",
    "sync list notes",
    "sync clients notes",
    "dup list lakes",
    "dup role lakes",
    "token create another --read lakes",
    "token list",
]
WITH_NO_SERVER = ["backups list more", "backups verify more", "check --data west/data"]
# Their keys are the user's own names.
DATA = {"tempids", "by"}


def start(site):
    site.east.args += ["--slow-query", "1ms"]
    site.east.start()
    site.cluster.start_nodes()
    site.cluster.add_server()
    site.cluster.leader()


def _keys(place, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{place}[]", item)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield f"{place}.{key}"
            if key not in DATA:
                yield from _keys(f"{place}.{key}", member)


def json_output(site):
    (site.folder / "forms.edn").write_text("[]")
    (site.folder / "pier.csv").write_text("id,length\n1,20\n")
    for cli, commands in [
        (site.cli(site.east, site.notes["tokens"]["root"]), ON_A_SERVER),
        (Cli(site.folder), WITH_NO_SERVER),
        (site.cluster.cli(), ["cluster status"]),
    ]:
        for command in commands:
            words = shlex.split(command)
            grouped = words[0] in (
                "db",
                "table",
                "sink",
                "sync",
                "dup",
                "token",
                "backups",
                "cluster",
            )
            text = cli.out(*words, "--format", "json")
            for value in _values(text):
                yield from _keys(" ".join(words[: 1 + grouped]) + " $", value)


def _values(text):
    decoder = json.JSONDecoder()
    while text := text.lstrip():
        value, end = decoder.raw_decode(text)
        yield value
        text = text[end:]


def metrics(site):
    secret = site.notes["tokens"]["root"]
    site.cli(site.east, secret).run("query", "lakes", SLOW_QUERY)
    awaited = metric_names(ROOT)
    lines = {ONLY_WITH_TLS} & awaited

    def has_seen_all():
        for process in (site.east, site.cluster.servers[0], site.cluster.nodes[0]):
            for family in text_string_to_metric_families(
                fetch(process, "/metrics", None, secret)[1]
            ):
                name = family.name + "_total" * (family.type == "counter")
                lines.update([name, f"{name}: {family.type}"])
                lines.update(f"{name}{{{label}}}" for s in family.samples for label in s.labels)
        return awaited <= lines

    try:
        eventually(has_seen_all, "every metric")
    except AssertionError as failure:
        raise AssertionError(f"make the servers here show {awaited - lines}") from failure
    return lines
