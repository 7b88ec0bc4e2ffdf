"""Every later release must open these recordings, and find in them what the first one did. They
are never made again: a new version of the format gets a directory of its own."""

import json

import pytest
from harness import ROOT, Recording

FROZEN = sorted(ROOT.glob("tests/fixtures/version-*/*.sfall"))


def pick(rows, keys):
    return sorted(([row[key] for key in keys.split()] for row in rows), key=str)


def facts(recording):
    """An unsealed recording's native frames have no names without its files."""
    report, leaks = recording.json(), recording.leaks()
    found = {
        "processes": pick(report["processes"], "pid command ending exit signal threads samples"),
        "cpu": pick([report["cpu"]], "samples complete seconds"),
        "activities": pick(report["gpu"]["activities"], "name calls timed seconds bytes"),
        "api": pick(report["gpu"]["api"], "name calls failed"),
        "ranges": pick(report["gpu"]["ranges"], "name calls seconds"),
        "heap": pick(filter(None, [report["heap"]]), "count"),
        "leaks": pick([r for r in leaks["leaks"] if r["kind"] != "heap"], "kind count bytes test"),
        "problems": [report["lost"], "damaged" in recording.notes()],
    }
    if ".sealed" in recording.path.name:
        found["bytes"] = pick(filter(None, [report["heap"]]), "bytes peak_bytes")
        found["functions"] = pick(report["cpu"]["functions"], "function file self_seconds")
        found["sites"] = sorted({row["site"]["function"] for row in leaks["leaks"] if row["site"]})
    return found


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_recording_opens_whole(stackfall, sanitized, path):
    assert facts(Recording(stackfall, path)) == json.loads(path.with_suffix(".json").read_text())
    for form in ("html", "chrome"):
        assert sanitized("export", "--format", form, "-o", form, path).returncode == 0
