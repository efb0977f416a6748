"""Executable memory, watched by tests/core/code_driver.c."""

import pytest

SEALED = ["map rw", "protect rx"]
TRIAL = [*SEALED, "unmap"]
INSTALLED = [*SEALED, "holds 3", "unmap"]


@pytest.mark.parametrize(
    ("answer", "calls"),
    [
        ("allowed", [*TRIAL, "available", "available", *INSTALLED]),
        ("refused", [*TRIAL, "unavailable", "unavailable"]),
        ("short", [*TRIAL, "unavailable", *TRIAL, "available", *INSTALLED]),
    ],
)
def test_code_is_sealed_then_freed_and_only_a_refusal_is_remembered(run_driver, answer, calls):
    assert run_driver("code_driver", answer).splitlines() == calls
