"""Where the Stackfall under test is."""

import os
from pathlib import Path

PREFIX = Path(os.environ["STACKFALL_PREFIX"])
BUILD = Path(os.environ.get("STACKFALL_BUILD", ""))
STACKFALL = str(PREFIX / "bin" / "stackfall")
AGENT = {
    "LD_PRELOAD": str(PREFIX / "lib" / "stackfall" / "libstackfall.so"),
    "STACKFALL_OUTPUT": "bench.sfall",
}
RECORD = [STACKFALL, "record", "--force", "-o"]
# Without -N, perf would copy each binary into a cache in the home directory.
PERF = "perf record -q -N -e cpu-clock -F 999 --call-graph dwarf -o perf.data".split()
GPERFTOOLS = {
    "LD_PRELOAD": "libprofiler.so.0",
    "CPUPROFILE": "gperftools.prof",
    "CPUPROFILE_FREQUENCY": "250",
}
