"""Each kind of stored file, and where its version is."""

import re

from compatibility import stored

_OF_THE_FIXTURE = r"notes\.json|datoms\.json\.xz|sink\.db"
# Empty, so that the folder's own version covers them.
_MARKS = r"lock|purged_\d+\.epoch=\d+|reached_\d+"
# Hadoop's formats, which the layout in VERSION covers.
_HADOOPS = r"last-(promised|writer)-epoch|committed-txid|\d+|edits_.*\.(empty|stale)"


def _versions(path):
    data = path.read_bytes()
    if re.fullmatch(f"{_OF_THE_FIXTURE}|{_HADOOPS}", path.name):
        return
    if re.fullmatch(_MARKS, path.name):
        assert not data, f"{path} has contents, and no version"
    elif path.name in ("format", "cluster"):
        yield path.name, data.partition(b"\n")[0].decode()
    elif path.name == "VERSION":
        yield path.name, re.search(rb"layoutVersion=(.*)", data)[1].decode()
    elif path.name == "varve-progress":
        yield path.name, data[0]
    elif path.name.startswith("edits_"):
        yield "segment", data[: stored.SEGMENT_HEADER_BYTES].hex()
    elif path.suffix in (".checkpoint", ".log", ".run", ".backup"):
        for _, block in stored.blocks(path):
            yield path.suffix, block[stored.BLOCK_VERSION]
            if path.suffix == ".backup":
                yield "backup manifest", stored.uncompressed(block)[stored.BLOCK_CONTENTS]
    else:
        raise AssertionError(f"{path} is of a new kind: give it a version, and list it here")


def versions_in(fixture):
    """Pairs of a kind and a version. Fails on a file of no known kind."""
    found = {pair for name in stored.files(fixture) for pair in _versions(fixture / name)}
    for frame in stored.frames(fixture):
        kind = "record" if frame[stored.FRAME_KIND] == stored.DATA else "lease"
        found.add(("frame", frame[stored.FRAME_VERSION]))
        found |= {(kind, version) for version in frame[stored.FRAME_PAYLOAD :][:1]}
    return found
