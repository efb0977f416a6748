"""The packers, checked against a plain loop by tests/harness/pack.c."""

import pytest


@pytest.mark.parametrize(("arch", "boxes"), [("native", 3000), ("other", 300)])
def test_every_table_copies_and_swaps_as_a_plain_loop_does(
    run_harness, instruction_sets, arch, boxes
):
    tables = run_harness("pack", boxes, arch=arch).split()
    assert tables == ["baseline", *instruction_sets(arch)]
