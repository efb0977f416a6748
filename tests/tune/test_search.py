"""The cache model, and the search on a scripted clock."""

import json

import pytest

SIZES = [64, 128, 256, 512, 1024, 2048, 4096, 8192]


@pytest.fixture
def search(run_harness):
    def run(model, *costs):
        result = json.loads(run_harness("tune", "search", model, *costs))
        return {**result, "seconds": dict(result["seconds"])}

    return run


@pytest.mark.parametrize(
    ("level2", "edge"),
    [
        (0, 64),
        (256 << 10, 256),
        (512 << 10, 512),
        (1280 << 10, 1024),
        (1 << 40, 1024),
    ],
)
def test_the_model_grows_with_the_second_level_cache(run_harness, level2, edge):
    assert int(run_harness("tune", "model", level2)) == edge


def test_the_size_doubles_until_two_in_a_row_are_worse(search):
    result = search(128, 90, 70, 50, 60, 55, 1, 1, 1)
    assert result["seconds"] == {64: 90, 128: 70, 256: 50, 512: 60, 1024: 55}
    assert result["choice"] == 256


def test_one_worse_size_does_not_hide_a_better_one_beyond_it(search):
    result = search(128, 90, 70, 80, 40, 50, 60, 1, 1)
    assert result["choice"] == 512
    assert max(result["seconds"]) == 2048


def test_the_search_ends_at_the_largest_size(search):
    result = search(1024, 80, 70, 60, 50, 40, 30, 20, 10)
    assert list(result["seconds"]) == SIZES
    assert result["choice"] == 8192


@pytest.mark.parametrize(("rival", "choice"), [(91, 1024), (89, 512)])
def test_the_model_stands_unless_beaten_by_a_tenth(search, rival, choice):
    assert search(1024, 400, 300, 200, rival, 100, 200, 300, 400)["choice"] == choice


def test_the_model_is_timed_even_where_the_doubling_stops_short_of_it(search):
    result = search(2048, 50, 60, 70, 1, 1, 40, 1, 1)
    assert result["seconds"] == {64: 50, 128: 60, 256: 70, 2048: 40}
    assert result["choice"] == 2048


def test_the_warm_up_is_not_timed(search):
    result = search(256, 90, 80, "1,70", 80, 90, 90, 90, 90)
    assert result["runs"][0] == 256
    assert result["seconds"][256] == 70


def test_a_size_is_judged_by_its_shortest_run(search):
    assert search(64, 90, "500,40,500", 80, 90, 90, 90, 90, 90)["choice"] == 128


def test_a_disturbance_through_all_the_models_runs_does_not_unseat_it(search):
    assert search(256, 90, 70, "50,200,200,200,50", 80, 90, 90, 90, 90)["choice"] == 256


def test_a_clock_too_coarse_to_see_a_run_leaves_the_model(search):
    assert search(1024, *[0] * 8)["choice"] == 1024


def test_a_failed_run_ends_the_search_at_once(search):
    result = search(1024, 90, "80,-1", 70, 60, 50, 60, 70, 80)
    assert not result["found"]
    assert result["runs"] == [1024, 64, 64, 64, 128, 128]
