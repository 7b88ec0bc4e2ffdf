"""Remembers which runs of clang-tidy passed, so that a file is analysed again only after it, a
header that it includes, its flags, the configuration or clang-tidy itself has changed."""

import functools
import hashlib
import os
import re
import subprocess
import time
from pathlib import Path
from typing import Sequence

DIRECTORY = Path(os.environ["STACKFALL_CACHE"], "lint")
KEPT_SECONDS = 30 * 24 * 3600


@functools.cache
def direct_includes(path: Path) -> list[Path]:
    """The project's own headers. Conditions are ignored, so the list may be too long."""
    names = re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE)
    roots = [path.parent, Path("src"), Path("include"), Path("tests/programs")]
    found = (Path(os.path.normpath(root / name)) for name in names for root in roots)
    return [header for header in found if header.is_file()]


def with_headers(path: Path) -> set[Path]:
    seen = {path}
    waiting = [path]
    while waiting:
        for header in set(direct_includes(waiting.pop())) - seen:
            seen.add(header)
            waiting.append(header)
    return seen


@functools.cache
def toolchain() -> bytes:
    """The versions of the system's headers follow those of the compilers."""
    programs = ("clang-tidy", "gcc", "ldd")
    versions = b"".join(subprocess.check_output([name, "--version"]) for name in programs)
    return re.sub(rb"Host CPU.*", b"", versions) + Path(".clang-tidy").read_bytes()


def entry_for(path: Path, flags: Sequence[str]) -> Path:
    """The file that exists once this check has passed, in this checkout or another."""
    digest = hashlib.sha256(toolchain())
    digest.update(" ".join(flags).replace(os.getcwd(), "").encode())
    for part in sorted(with_headers(path)):
        digest.update(f"\0{part}\0".encode() + part.read_bytes())
    return DIRECTORY / digest.hexdigest()


def remember(entry: Path) -> None:
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    entry.touch()


def forget_old() -> None:
    for entry in DIRECTORY.glob("*"):
        if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
            entry.unlink(missing_ok=True)
