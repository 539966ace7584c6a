import math

import numpy as np
import pytest
from scipy.stats import binom

from drjax.stats.estimates import estimate_share
from drjax.stats.intervals import Interval
from drjax.stats.resampling import Patients
from drjax.stats.sample_size import growth_to_settle

CLEAR = Interval(0.99, 0.98, 0.995)
UNDEFINED = Interval(math.nan, math.nan, math.nan)


def rate(hits, trials, eyes=1):
    found = np.repeat(np.arange(trials) < hits, eyes)
    return estimate_share(found, Patients.of(np.repeat(range(trials), eyes))).interval


@pytest.mark.parametrize(("hits", "trials"), [(17, 20), (5, 5), (15, 20), (81, 100)])
def test_the_larger_study_is_the_first_whose_mid_p_test_excludes_the_target(hits, trials):
    def p_value(times):
        k, n = hits * times, trials * times
        above = binom.sf(k, n, 0.8) + binom.pmf(k, n, 0.8) / 2
        return min(above, 1 - above)

    times = math.ceil(growth_to_settle(rate(hits, trials), CLEAR))
    assert p_value(times) <= 0.025 < p_value(times - 1)


def test_a_fellow_eye_that_always_agrees_adds_nothing():
    alone, paired = (growth_to_settle(rate(34, 40, eyes), CLEAR) for eyes in (1, 2))
    assert paired == pytest.approx(alone, rel=0.15)


def test_both_rates_must_clear_but_one_may_fall_short():
    sensitivity, slower, short = rate(18, 20), rate(96, 100), rate(92, 100)
    high = Interval(0.95, 0.9, 0.99)
    assert growth_to_settle(sensitivity, slower) == growth_to_settle(high, slower)
    assert growth_to_settle(high, slower) > growth_to_settle(sensitivity, CLEAR) > 1
    assert growth_to_settle(rate(79, 100), short) == growth_to_settle(high, short) < 3
    assert growth_to_settle(high, CLEAR) == 1


def test_no_study_settles_a_rate_on_its_target_or_without_cases():
    assert growth_to_settle(rate(16, 20), CLEAR) == math.inf
    assert (
        growth_to_settle(UNDEFINED, CLEAR) == growth_to_settle(rate(9, 10), UNDEFINED) == math.inf
    )
