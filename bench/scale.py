"""How reading grows with a recording: its events, its stacks and its journals."""

import json
import resource
import subprocess
import sys
from pathlib import Path
from typing import Iterator

from rows import Row, timed

EVENTS = 10_000_000
STACKS = 100_000
JOURNALS = 256
ROUNDS = 5
DRIVER = Path(__file__).resolve().parents[1] / "tests" / "web" / "drive.js"
HEAPTRACK_BYTES = 8 << 30


def feed(*command: str) -> None:
    subprocess.run(command, input=b"\n", stdout=subprocess.DEVNULL, check=True)


def check(stackfall: str, recording: str, events: int) -> None:
    report = json.loads(subprocess.check_output([stackfall, "report", "--json", recording]))
    if report["lost"] or report["heap"]["count"] < events // 2:
        sys.exit(f"blocks are missing from {recording}: {report['heap']}")


def record_with_heaptrack(program: list[str]) -> str:
    subprocess.run(
        ["heaptrack", "-o", "theirs", *program],
        input=b"\n",
        capture_output=True,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (HEAPTRACK_BYTES,) * 2),
    )
    return str(next(Path().glob("theirs.*")))


def page(stackfall: str, recording: str) -> Iterator[Row]:
    export = timed(stackfall, "export", "--format=html", "-o", "page.html", recording)
    drive = ["node", str(DRIVER), "timed", "page.html", json.dumps({"search": "go_left"})]
    visits = [json.loads(subprocess.check_output(drive)) for _ in range(ROUNDS)]
    if not visits[0]["merges"]:
        sys.exit("the page does not say what it merged")
    yield Row("  its page", [Path("page.html").stat().st_size / 1e6], "MB", 20)
    yield Row("    CPU time of the export", [export.seconds], "s")
    yield Row("    peak resident memory of the export", [export.megabytes], "MB", 300)
    yield Row("    until a search is answered and drawn", [v["seconds"] for v in visits], "s", 2)


def measure(stackfall: str, build: Path) -> Iterator[Row]:
    """Each block is two events."""

    def program(events: int) -> list[str]:
        return [str(build / "bench" / "allocations"), str(events // 2), str(STACKS)]

    record = [stackfall, "record", "--force", "--heap", "-o"]
    for name, events in (("one.sfall", EVENTS), ("ten.sfall", 10 * EVENTS)):
        feed(*record, name, *program(events))
        check(stackfall, name, events)
    theirs = record_with_heaptrack(program(EVENTS))
    rounds = [
        (
            timed(stackfall, "report", "one.sfall"),
            timed("heaptrack_print", theirs),
            timed(stackfall, "report", "ten.sfall"),
        )
        for _ in range(ROUNDS)
    ]
    title = f"`report` of {EVENTS:,} events over {STACKS:,} stacks"
    yield Row(title, [one.seconds for one, _, _ in rounds], "s", 3)
    yield Row("  peak resident memory", [one.megabytes for one, _, _ in rounds], "MB", 300)
    against = f"a report of {EVENTS:,} heap events, to heaptrack_print"
    ratios = [a.seconds / b.seconds for a, b, _ in rounds]
    yield Row("  to heaptrack_print", ratios, "x", 0.5, against=against)
    yield Row("  ten times the events", [b.seconds / a.seconds for a, _, b in rounds], "x", 11)
    yield from page(stackfall, "one.sfall")

    each = " ".join(program(EVENTS // JOURNALS + 2))
    feed(*record, "many.sfall", "sh", "-c", f"for i in $(seq {JOURNALS}); do echo | {each}; done")
    check(stackfall, "many.sfall", EVENTS)
    many = timed(stackfall, "report", "many.sfall")
    yield Row(f"  the same events in {JOURNALS} journals", [many.seconds], "s")
    yield Row("    peak resident memory", [many.megabytes], "MB", 300)
