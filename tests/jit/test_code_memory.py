"""Executable memory, watched by code.c and barrier.c in tests/harness."""

import capstone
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
def test_code_is_sealed_then_freed_and_only_a_refusal_is_remembered(run_harness, answer, calls):
    assert run_harness("code", answer).splitlines() == calls


@pytest.mark.parametrize("arch", ["native", "other"])
def test_every_thread_synchronises_before_it_runs_a_task(run_harness, arch):
    assert run_harness("barrier", arch=arch).splitlines()[0] == "600 of 600 tasks"


def test_the_barrier_on_arm_is_an_isb(run_harness):
    code = bytes.fromhex(run_harness("barrier", arch="aarch64").splitlines()[1])
    decoded = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM).disasm(code, 0)
    names = [each.mnemonic for each in decoded]
    assert "isb" in names[: names.index("ret")]
