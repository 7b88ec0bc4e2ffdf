"""MIPS under qemu: whole stacks and their cost beside the peers, and exactness."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, Sequence

import boards
import mips_truth
from boards import Board, Word
from mips_truth import Score
from rows import Row

BENCH = boards.ROOT / "bench"
WORK = 15
OWN_DEPTH = 32


def libunwind_flags() -> list[Word]:
    usr = boards.debian_root() / "usr"
    libraries = f"{usr}/lib/mipsel-linux-gnu"
    linking = [f"-L{libraries}", f"-Wl,-rpath-link,{libraries}:{usr.parent}/lib/mipsel-linux-gnu"]
    return [f"-idirafter{usr}/include/mipsel-linux-gnu", *linking, "-lunwind"]


def peer_share(board: Board, peer: Path, command: Sequence[Word]) -> float:
    """A peer that crashes the program has given no stack."""
    Path("peer.counts").write_text("")
    subprocess.run([*board.qemu("-singlestep", LD_PRELOAD=peer), *command], capture_output=True)
    reached, samples = map(int, Path("peer.counts").read_text().split() or (0, 1))
    return 100 * reached / samples


def shares(stackfall: str, board: Board) -> Iterator[Row]:
    """The peers' own code has CFI, and they need only reach main."""
    shared = ["-shared", "-fPIC", "-fasynchronous-unwind-tables"]
    source = BENCH / "peer_sampler.c"
    peers = {
        "backtrace()": board.compile(source, Path("glibc.so"), *shared),
        "libunwind": board.compile(
            source, Path("unwind.so"), *shared, "-DPEER_LIBUNWIND", *libunwind_flags()
        ),
    }
    with_cfi = board.compile("count.c", Path("count"), "-fasynchronous-unwind-tables")
    commands = {name: boards.real_program(name, WORK, Path.cwd()) for name in boards.REAL_PROGRAMS}
    commands["a program with CFI, as a control"] = [with_cfi, "200"]
    for number, (name, command) in enumerate(commands.items()):
        recording = f"mips{number}.sfall"
        output = subprocess.check_output([*board.recording_to(recording, "-singlestep"), *command])
        if output != subprocess.check_output([*board.qemu(), *command]):
            raise SystemExit(f"recording changed the output of {name}")
        cpu = json.loads(subprocess.check_output([stackfall, "report", "--json", recording]))["cpu"]
        share = 100 * cpu["complete"] / cpu["samples"]
        yield Row(f"{name}: complete, of {cpu['samples']} stacks", [share], "%", least=99.5)
        for peer, library in peers.items():
            yield Row(f"  {peer}", [peer_share(board, library, command)], "%")


def cost(board: Board) -> Iterator[Row]:
    """libunwind stops where the C library has no CFI, so its time is for fewer frames."""
    flags = ["-fasynchronous-unwind-tables", "-DWALKS=100", f"-I{boards.ROOT}/src"]
    program = board.compile(BENCH / "unwinding.c", Path("unwinding"), *flags, *libunwind_flags())
    command = [*board.recording_to("cost.sfall", STACKFALL_HZ="0"), program]
    lines = subprocess.check_output(command, text=True).splitlines()
    (depth,), *rounds = [[float(word) for word in line.split()] for line in lines]
    if depth < OWN_DEPTH - 4:
        raise SystemExit(f"libunwind gave only {depth:g} frames")
    theirs = [time * OWN_DEPTH / depth for *_, time in rounds]
    yield Row("unw_backtrace on MIPS code with CFI, warm, a frame", theirs, "ns")
    yield Row("  the agent's walk and look-up", [r[0] / t for r, t in zip(rounds, theirs)], "x", 1)


def footprint(board: Board) -> Iterator[Row]:
    script = "for i in 1 2 3; do workers 0; stackfall record workers 0 2>/dev/null; done"
    program = board.compile("workers.c", Path("workers"))
    output = boards.boot(board, script, [program], Path.cwd()) / "output"
    peaks = [int(word) / 1024 for word in output.read_text().split()]
    added = [ours - bare for bare, ours in zip(peaks[::2], peaks[1::2])]
    yield Row("peak resident memory added to 3 busy threads, on Malta", added, "MB", 2)
    yield Row("the mipsel agent, stripped", [board.agent.stat().st_size / 1000], "KB", 200)


def has_boards() -> bool:
    if "STACKFALL_MIPSEL_ROOT" not in os.environ:
        print("There are no packages for mipsel here, so MIPS is not measured.")
    return "STACKFALL_MIPSEL_ROOT" in os.environ


def measure(stackfall: str) -> Iterator[Row]:
    if not has_boards():
        return
    board = boards.install("mipsel", Path("mipsel").absolute())
    yield from footprint(board)
    board.sysroot = boards.debian_root()
    yield from cost(board)
    yield from shares(stackfall, board)


def verdict(name: str, scores: Sequence[Score], has_targets: bool = False) -> Iterator[Row]:
    score = sum(scores, Score())
    percent = 100 / score.total
    yield Row(
        f"{name}: right, of {score.total:,}",
        [score.right * percent],
        "%",
        least=99.9 if has_targets else None,
    )
    yield Row(
        "  wrong, and not marked", [score.wrong * percent], "%", 0.01 if has_targets else None
    )
    yield Row(
        "  marked, where the program kept no return address", [score.destroyed * percent], "%"
    )
    yield Row("  marked, but with a wrong frame", [score.misled * percent], "%")


def truth() -> Iterator[Row]:
    def score_real(name: str) -> Score:
        command = boards.real_program(name, 0.05, Path.cwd())
        return mips_truth.witness("mipsel", command, Path(f"{name}.report"), boards.debian_root())

    if not has_boards():
        return
    variants = mips_truth.variants()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        shapes = list(pool.map(lambda v: mips_truth.score_shapes(v, Path.cwd()), variants))
        real = list(pool.map(score_real, boards.REAL_PROGRAMS))
    yield from verdict("hard frames", [s for s, v in zip(shapes, variants) if v.is_static])
    yield from verdict(
        "the same with libraries", [s for s, v in zip(shapes, variants) if not v.is_static]
    )
    yield from verdict("Debian's programs", real)
    yield from verdict("all instructions", shapes + real, has_targets=True)
