"""The contraction driver, checked against a plain loop by tests/core/contract_driver.c."""

import pytest


@pytest.mark.parametrize(
    ("arch", "cases", "most_terms"), [("native", 600, 4_000_000), ("other", 100, 300_000)]
)
def test_every_table_contracts_as_a_plain_loop_does(run_driver, arch, cases, most_terms):
    tables = run_driver("contract_driver", cases, most_terms, arch=arch).split()
    assert tables in (
        ["baseline"],
        ["baseline", "neon"],
        ["baseline", "avx2"],
        ["baseline", "avx2", "avx512"],
    )
