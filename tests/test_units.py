"""The cmocka programs in tests/unit, under AddressSanitizer and UBSan."""

import pytest
from harness import ROOT, succeed

UNITS = sorted(path.stem for path in (ROOT / "tests" / "unit").glob("test_*.c"))


@pytest.mark.parametrize("name", UNITS)
def test_unit(sanitized_build, name):
    program = sanitized_build / "tests" / "unit" / name
    result = succeed([program], env={"UBSAN_OPTIONS": "halt_on_error=1"})
    assert "PASSED" in result.stdout + result.stderr
