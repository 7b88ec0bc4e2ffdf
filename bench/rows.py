"""One figure of a benchmark, with its spread and its target."""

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
