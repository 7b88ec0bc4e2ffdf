"""Completion in real shells, and the packages."""

import os
import re
from pathlib import Path

import pytest
from harness import ROOT, Terminal, execute, succeed

TYPED = {
    "stackfall ex\t--fo\tspe\t": "stackfall export --format speedscope",
    "stackfall export --weight=al\tmy\t": "stackfall export --weight=alloc my-run.sfall/?",
    "stackfall record --sampler pt\t-o my\t": "stackfall record --sampler ptrace -o my-run.sfall/?",
    "stackfall run -F 99 sha512s\t": "stackfall run -F 99 sha512sum",
    "stackfall run --heap -- cat note\t": "stackfall run --heap -- cat notes.txt",
}


@pytest.mark.parametrize("shell", ["bash", "bare bash", "zsh"])
def test_completion(stackfall, start, shell):
    share = stackfall.prefix / "share"
    Path("my-run.sfall").mkdir()
    Path("notes.txt").touch()
    setup = {
        "bash": ". /usr/share/bash-completion/bash_completion",
        "bare bash": f". {share}/bash-completion/completions/stackfall",
        "zsh": f"fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D",
    }
    command = ["zsh", "-f"] if shell == "zsh" else ["bash", "--norc"]
    env = {
        "PATH": f"{stackfall.command.parent}:{os.environ['PATH']}",
        "XDG_DATA_DIRS": str(share),
        "HOME": os.getcwd(),
    }
    terminal = Terminal(start, *command, columns=200, env=env)
    terminal.type(f"{setup[shell]}; PS1='ready> '\n")
    for keys, line in TYPED.items():
        terminal.shows(r"^ready>$")
        terminal.type(keys)
        terminal.shows(f"^ready> {line}$")
        terminal.type("\x15")


@pytest.mark.slow
def test_the_packages_run_the_demo_from_elsewhere(stackfall, build):
    tarball, deb = succeed([ROOT / "tools" / "package.sh", stackfall.prefix, "out"]).stdout.split()
    assert re.search(
        r"libdw1.*libsqlite3-0", succeed(["dpkg-deb", "--field", deb, "Depends"]).stdout
    )
    Path("root/var/lib/dpkg").mkdir(parents=True)
    Path("root/var/lib/dpkg/status").touch()
    install = [
        "dpkg",
        "--root=root",
        "--log=log",
        "--force-depends,not-root,bad-path",
        "--install",
        deb,
    ]
    succeed(install)
    assert Path("root/usr/share/zsh/vendor-completions/_stackfall").exists()
    succeed(["tar", "-xf", tarball])
    for command in ("root/usr/bin/stackfall", *Path().glob("stackfall-*/bin/stackfall")):
        result = execute([command, "run", build(ROOT / "examples" / "anagrams.c")])
        assert result.returncode == 139 and "Hottest: find_group" in result.stderr
