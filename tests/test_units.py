"""The cmocka programs in tests/unit, under AddressSanitizer and UBSan."""

import os
from pathlib import Path

import pytest
from harness import ROOT, succeed

UNITS = sorted(path.stem for path in (ROOT / "tests" / "unit").glob("test_*.c"))


@pytest.mark.parametrize("name", UNITS)
def test_unit(name):
    program = Path(os.environ["STACKFALL_SANITIZED"], "tests", "unit", name)
    result = succeed([program], env={"UBSAN_OPTIONS": "halt_on_error=1"})
    assert "PASSED" in result.stdout + result.stderr
