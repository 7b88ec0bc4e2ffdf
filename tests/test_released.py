"""Every later release must open these recordings, and find in them what the first one did. They
are never made again: a new version of the format gets a directory of its own."""

import json
from collections import Counter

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
        found["sites"] = {frame["function"] for row in leaks["leaks"] for frame in row["stack"]}
    return found


def with_imports_as_one(functions):
    """Release 0.1.0 showed importlib's frames and `<module>` where today's shows `import name`.
    A function without time of its own has no file, so importlib's cannot be told among those."""
    if not any("importlib" in (file or "") or name == "[import]" for name, file, _ in functions):
        return functions
    own = Counter()
    for name, file, seconds in functions:
        is_import = name in ("[import]", "<module>") or name.startswith("import ")
        is_import = is_import or (file or "").startswith("<frozen importlib")
        own["[import]" if is_import else (name, file)] += round(seconds * 1e9)
    return +own


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_recording_opens_whole(stackfall, sanitized, path):
    found = facts(Recording(stackfall, path))
    first = json.loads(path.with_suffix(".json").read_text())
    # A site was the allocator's caller. Now it is the user's line, further out in the same stack.
    assert set(first.pop("sites", [])) <= found.pop("sites", set())
    for side in (found, first):
        side["functions"] = with_imports_as_one(side.get("functions", []))
    assert found == first
    for form in ("html", "chrome"):
        assert sanitized("export", "--format", form, "-o", form, path).returncode == 0
