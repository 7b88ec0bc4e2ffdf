"""OpenCL on NVIDIA's driver, under ocl-icd and under NVIDIA's own loader.

tests/fixtures/opencl_exhausted.sfall is a recording of `opencl_work exhaust`.
"""

import os
from pathlib import Path

import pytest
from harness import line_of
from opencl_checks import CHECKS, LIBRARY, WORK

CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
LOADERS = {"ocl-icd": "/usr/lib/x86_64-linux-gnu", "nvidia": CUDA / "lib64"}


@pytest.fixture(params=LOADERS)
def env(request, workspace):
    (workspace / "loader").mkdir()
    loader = Path(LOADERS[request.param], "libOpenCL.so.1").resolve(strict=True)
    (workspace / "loader" / "libOpenCL.so.1").symlink_to(loader)
    settings = {
        "PLATFORM": "NVIDIA",
        "LD_LIBRARY_PATH": f"{workspace}/loader:{os.environ.get('LD_LIBRARY_PATH', '')}",
    }
    if request.param == "ocl-icd":
        (workspace / "vendors").mkdir()
        (workspace / "vendors" / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
        settings["OCL_ICD_VENDORS"] = f"{workspace}/vendors"
    return settings


@pytest.mark.parametrize("check", CHECKS)
def test_on_the_gpu(stackfall, build, env, check):
    check(stackfall, build, env)


def test_a_real_allocation_failure_names_who_held_the_memory(stackfall, build, env):
    recording = stackfall.record(build(WORK, LIBRARY), "exhaust", env=env)
    error, made, size = map(int, recording.result.stdout.split())
    assert error == -4 and 12 <= made <= 16
    leaks = recording.leaks()
    (failure,) = leaks["allocation_failures"]
    assert (failure["call"], failure["limit"]) == ("clEnqueueWriteBuffer", None)
    assert (failure["wanted_bytes"], failure["held_bytes"]) == (size, made * size)
    assert "NVIDIA" in failure["device"]
    (holder,) = failure["holders"]
    assert holder["site"]["line"] == line_of(WORK, "fills the device")
    (leak,) = leaks["leaks"]
    assert (leak["kind"], leak["count"], leak["bytes"]) == ("cl_mem", made, made * size)
