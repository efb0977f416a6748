"""The verifier, on the graphs that tests/harness/verify.c builds by hand."""


def test_each_wrong_graph_breaks_its_own_rule(run_harness):
    assert run_harness("verify").splitlines() == [
        "none",
        "an operation's arguments are alike",
        "an operation takes the kinds of its row",
        "an operation has as many arguments as its row",
        "a view stays within its argument",
        "a result is a value, in no region",
        "an operation is in one region",
        "a term is a state, in no region",
    ]
