"""Runs every formatter's check, linter and type checker. Takes a configured build directory."""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, Sequence

# What each part of src/ may include, besides itself.
BELOW_STORE = {"symbols", "unwind", "journal", "base"}
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "bare": {"base"},
    "journal": {"base"},
    "unwind": {"base"},
    "symbols": {"unwind", "journal", "base"},
    "store": BELOW_STORE,
    "profile": {"store", *BELOW_STORE},
    "views": {"profile", "store", *BELOW_STORE},
    "attach": {"unwind", "journal", "base"},
    "launch": {"attach", "store", *BELOW_STORE},
    "cli": {"launch", "attach", "views", "profile", "store", *BELOW_STORE},
    "agent": {"unwind", "journal", "base"},
    "probes": {"agent", "unwind", "journal", "base"},
}
JARS = ":".join(
    f"/usr/share/java/{name}.jar"
    for name in [
        "lwjgl",
        "junit4",
        "junit-jupiter-api",
        "junit-jupiter-params",
        "junit-platform-commons",
        "apiguardian-api",
    ]
)
# Files that only another CPU's build compiles.
TARGETS = {
    "src/agent/arch/aarch64.c": "aarch64-linux-gnu",
    "src/agent/arch/mips.c": "mipsel-linux-gnu",
    "src/bare/arch/aarch64.c": "aarch64-linux-gnu",
    "src/bare/arch/mips.c": "mipsel-linux-gnu",
    "src/attach/arch/aarch64.c": "aarch64-linux-gnu",
    "src/attach/arch/mips.c": "mipsel-linux-gnu",
}
# The analyser gets the number of steps of its shallow mode. Its default takes far longer.
ANALYSER = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=75000"]
TIDY = ["clang-tidy", "--quiet", *[f"--extra-arg={word}" for word in ANALYSER]]
GCC_ONLY_FLAGS = ["-fno-tree-loop-distribute-patterns"]


def sources(*suffixes: str) -> list[str]:
    roots = map(
        Path, ["bench", "examples", "include", "src", "tests", "tools", "web", "completion"]
    )
    return sorted(str(p) for root in roots for p in root.rglob("*") if p.suffix in suffixes)


def wrong_includes() -> Iterator[str]:
    for path in map(Path, sources(".c", ".h")):
        if path.parts[0] != "src":
            continue
        layer = path.parts[1]
        for name in re.findall(r'#include "(.+)"', path.read_text()):
            parts = Path(name).parts
            in_a_probe = layer == parts[0] == "probes" and len(path.parts) > 3
            if parts[0] not in MAY_INCLUDE[layer] | {layer} or (
                in_a_probe and parts[1] != path.parts[2]
            ):
                yield f"{path} may not include {name}"


def tidy_commands(build: Path, scratch: Path) -> Iterator[list[str]]:
    """Files that the build does not compile, such as test programs, get plain flags."""
    entries = json.loads((build / "compile_commands.json").read_text())
    unique = {os.path.relpath(Path(e["directory"], e["file"])): e for e in entries}
    system = []
    for entry in unique.values():
        for flag in GCC_ONLY_FLAGS:
            entry["command"] = entry["command"].replace(flag, "")
        system += re.findall(r"-isystem ?(\S+)", entry["command"])
    (scratch / "compile_commands.json").write_text(json.dumps(list(unique.values())))
    has_cupti = any("probes/cuda" in path for path in unique)
    plain = [
        "-D_GNU_SOURCE",
        "-Isrc",
        "-Iinclude",
        *[f"-isystem{directory}" for directory in Path("/usr/lib").glob("*/openmpi/include")],
        *[f"-isystem{directory}" for directory in set(system)],
    ]
    for path in sources(".c", ".cpp"):
        if path in unique:
            yield [*TIDY, "-p", str(scratch), path]
        elif path in TARGETS:
            target = [f"--target={TARGETS[path]}", f"-isystem/usr/{TARGETS[path]}/include"]
            yield [*TIDY, path, "--", *plain, *target]
        elif has_cupti or not re.search("cuda|cupti", path):
            yield [*TIDY, path, "--", *plain]


def passes(command: Sequence[str]) -> bool:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        print(f"{command[0]}:\n{result.stdout}{result.stderr}", flush=True)
    return not result.returncode


def main() -> int:
    python = sources(".py")
    scripts = ["eslint.config.js", *sources(".js")]
    typed = [path for path in python if not path.startswith("tests")]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        commands = [
            ["clang-format", "--dry-run", "--Werror", *sources(".c", ".h", ".cpp", ".cu")],
            ["shellcheck", "dev", ".ci/run", *sources(".sh", ".bash")],
            ["zsh", "-n", "completion/_stackfall"],
            ["node_modules/.bin/prettier", "--check", *scripts, *sources(".css")],
            ["node_modules/.bin/eslint", *scripts],
            ["node_modules/.bin/tsc", "-p", "jsconfig.json"],
            [sys.executable, "-m", "black", "--check", "--quiet", "--diff", *python],
            [sys.executable, "-m", "flake8", *python],
            [sys.executable, "-m", "mypy", "--strict", "--cache-dir", scratch, *typed],
            *[
                ["rustc", "-Dwarnings", "--emit=metadata", "--out-dir", scratch, path]
                for path in sources(".rs")
            ],
            *[["sh", "-c", '! gofmt -d "$0" | grep . && go vet "$0"', p] for p in sources(".go")],
            ["checkstyle", "-c", "tools/checkstyle.xml", *sources(".java")],
            ["javac", "-Xlint:all,-path", "-Werror", "-cp", JARS, "-d", scratch, *sources(".java")],
            *tidy_commands(Path(sys.argv[1]), Path(scratch)),
        ]
        results = list(pool.map(passes, commands))
    problems = list(wrong_includes())
    for problem in problems:
        print(problem)
    results.append(not problems)
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
