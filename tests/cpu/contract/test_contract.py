"""The contraction driver, checked against a plain loop by tests/harness/contract.c."""

import pytest


@pytest.mark.parametrize(
    ("arch", "cases", "most_terms"), [("native", 600, 4_000_000), ("other", 100, 300_000)]
)
def test_every_table_contracts_as_a_plain_loop_does(
    run_harness, instruction_sets, arch, cases, most_terms
):
    tables = run_harness("contract", cases, most_terms, arch=arch).split()
    assert tables == ["baseline", *instruction_sets(arch)]
