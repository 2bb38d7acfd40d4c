import numpy as np
import pytest
from scipy.stats import hypergeom

from facetsum.analysis.significance import MAX_FALSE_DISCOVERY_RATE, ShareCounts, compute_q_values


def create_counts(first_support, second_support, first_count=150, second_count=150):
    columns = np.broadcast_arrays(first_support, first_count, second_support, second_count)
    return ShareCounts(*columns, columns[3] / (columns[1] + columns[3]))


def compute_test_q_values(counts):
    return compute_q_values(counts.compute_surprisals(), counts.compute_null_histogram())


def test_surprisals_are_the_tails_of_fishers_exact_test():
    counts = create_counts([0, 30, 2_000], [12, 1, 1_500], [150, 200, 100_000], [150, 50, 20_000])
    expected = [
        -hypergeom.logsf(11, 300, 150, 12),
        hypergeom.logcdf(1, 250, 50, 31),
        -hypergeom.logsf(1_499, 120_000, 20_000, 3_500),
    ]
    assert counts.compute_surprisals() == pytest.approx(expected)


@pytest.mark.parametrize(("other_support", "is_significant"), [(2, True), (30, False)])
def test_only_tests_that_could_be_significant_cost_power(other_support, is_significant):
    others = [other_support] * 5_000
    q_values = compute_test_q_values(create_counts([0, *others], [10, *others]))
    assert (q_values[0] <= MAX_FALSE_DISCOVERY_RATE) == is_significant
    assert q_values[1:].min() == 1


def test_false_alarms_stay_within_the_stated_rate(generator):
    rates = 0.3 / np.arange(1, 101)
    alarms = [
        compute_test_q_values(create_counts(*generator.binomial([[200], [100]], rates), 200, 100)).min()
        <= MAX_FALSE_DISCOVERY_RATE
        for _ in range(500)
    ]
    assert np.mean(alarms) <= 1.5 * MAX_FALSE_DISCOVERY_RATE
