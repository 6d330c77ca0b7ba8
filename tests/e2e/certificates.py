"""Authorities and servers' certificates, made by the openssl program."""

import dataclasses
import itertools
import ssl
import subprocess
from pathlib import Path

from harness.server import PATIENCE

CURVE = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]


def openssl(*args, check=True):
    command = ["openssl", *map(str, args)]
    options = {"input": "", "capture_output": True, "errors": "replace", "timeout": PATIENCE}
    return subprocess.run(command, check=check, **options)


@dataclasses.dataclass
class Identity:
    certificate: Path
    key: Path

    @property
    def flags(self):
        return ["--tls-cert", self.certificate, "--tls-key", self.key]


class Authority:
    def __init__(self, folder, parent=None):
        self._folder = folder
        self._numbers = itertools.count()
        self._own = self._make(
            parent, ["basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign"]
        )
        self.file = self._own.certificate

    def issue(self, names="IP:127.0.0.1,DNS:localhost", **options):
        return self._make(self, [f"subjectAltName={names}"], **options)

    def context(self):
        """For Python's clients."""
        return ssl.create_default_context(cafile=self.file)

    def _make(self, signer, extensions, days=90, kind=CURVE):
        stem = self._folder / f"{self._folder.name}-{next(self._numbers)}"
        made = Identity(stem.with_suffix(".pem"), stem.with_suffix(".key"))
        request = stem.with_suffix(".csr")
        asked = [word for extension in extensions for word in ("-addext", extension)]
        named = ["-subj", f"/CN={stem.name}", *asked]
        openssl("req", *kind, "-noenc", *named, "-keyout", made.key, "-out", request)
        signing = ["-CA", signer.file, "-CAkey", signer._own.key] if signer else ["-key", made.key]
        terms = ["-days", days, "-copy_extensions", "copy", *signing]
        openssl("x509", "-req", "-in", request, *terms, "-out", made.certificate)
        return made
