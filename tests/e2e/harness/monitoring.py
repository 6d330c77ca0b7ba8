"""A process's monitoring routes, with metrics read by Prometheus's own parser."""

import contextlib
import http.client
import json

from prometheus_client.parser import text_string_to_metric_families

from harness.server import PATIENCE

JSON = "application/json"


def fetch(process, target, body=None, token=None):
    """The status and text of a GET, or with a body of a POST in JSON."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with contextlib.closing(http.client.HTTPConnection(process.http, timeout=PATIENCE)) as line:
        if body is None:
            line.request("GET", target, headers=headers)
        else:
            line.request("POST", target, json.dumps(body), headers | {"Content-Type": JSON})
        response = line.getresponse()
        return response.status, response.read().decode()


def unready(process, target="/readyz"):
    """Why it is not ready, or None."""
    status, text = fetch(process, target)
    answer = json.loads(text)
    assert (status, answer["ready"]) == ((503, False) if answer["reason"] else (200, True))
    return answer["reason"]


def overview(process, token=None):
    status, text = fetch(process, "/v1/overview", token=token)
    assert status == 200, text
    return json.loads(text)


class Metrics:
    """One scrape."""

    def __init__(self, process):
        status, text = fetch(process, "/metrics")
        assert status == 200, text
        families = list(text_string_to_metric_families(text))
        self.names = {f.name + ("_total" if f.type == "counter" else "") for f in families}
        self._samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the series that have these labels; None if there is none."""
        found = [
            s.value for s in self._samples if s.name == name and labels.items() <= s.labels.items()
        ]
        return sum(found) if found else None
