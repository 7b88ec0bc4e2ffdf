"""One figure of a benchmark, with its spread and its target."""

import resource
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Sequence


@dataclass
class Row:
    name: str
    values: Sequence[float]
    unit: str
    most: Optional[float] = None
    least: Optional[float] = None
    against: str = ""  # for a ratio to a peer: its title in the table of those

    def missed(self) -> bool:
        median = statistics.median(self.values)
        too_much = self.most is not None and median > self.most
        return too_much or (self.least is not None and median < self.least)

    def __str__(self) -> str:
        text = f"{self.name:<58}{statistics.median(self.values):8.3f} {self.unit:<7}"
        if len(self.values) > 3:
            low, _, high = statistics.quantiles(self.values)
            text += f"({low:.3f} to {high:.3f})"
        for word, limit in (("most", self.most), ("least", self.least)):
            if limit is not None:
                text = f"{text:<95} at {word} {limit:g}: {'MISSED' if self.missed() else 'met'}"
        return text.rstrip()


@dataclass
class Usage:
    seconds: float
    megabytes: float


def timed(*command: str) -> Usage:
    """Its CPU time and peak resident memory. wait4 would count this script's memory too."""
    subprocess.run(
        ["/usr/bin/time", "-f%U %S %M", "-ousage", *command], check=True, stdout=subprocess.DEVNULL
    )
    user, system, kilobytes = map(float, Path("usage").read_text().split())
    return Usage(user + system, kilobytes / 1024)


def timed_megabytes(*command: str) -> float:
    return timed(*command).megabytes


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(ours, theirs)]


def cpu_seconds_of(*command: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
