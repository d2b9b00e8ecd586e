"""The report's statistics on seeded labels, worked out again by statsmodels and SciPy."""

import json

import numpy as np
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

TASKS = 120
RATES = [0.35, 0.5, 0.65]


def reported(gilnun, folder, seed, sites):
    """Each agent's successes, and the report on them. The tasks are dealt to the sites in turn."""
    random = np.random.default_rng(seed)
    site_of = np.arange(TASKS) % sites
    chances = [rate + random.uniform(-0.3, 0.3, sites)[site_of] for rate in RATES]
    passed = np.array([random.random(TASKS) < chance for chance in chances], dtype=int)
    rows = [
        {"task_id": f"t{task}", "confirmed_task": "과제", "website": f"site{site_of[task]}.kr"}
        | {f"agent{agent}_human_label": str(own[task]) for agent, own in enumerate(passed)}
        for task in range(TASKS)
    ]
    name = f"labels-{seed}-{sites}"
    (folder / f"{name}.json").write_text(json.dumps(rows))
    gilnun(f"import {name}.json --tasks {name}.json --out {name}")
    return passed, site_of, json.loads(gilnun(f"report {name} --json"))


def comparisons(report):
    for this, summary in enumerate(report):
        for other, comparison in enumerate(summary["comparisons"]):
            yield this, other, comparison["all"]


@pytest.mark.parametrize("seed", range(3))
def test_independent_tasks_get_wilson_mcnemar_and_holm(gilnun, folder, seed):
    passed, _, report = reported(gilnun, folder, seed, sites=1)
    for own, summary in zip(passed, report, strict=True):
        assert summary["interval"] == pytest.approx(proportion_confint(own.sum(), TASKS, method="wilson"))
    pairs = list(comparisons(report))
    tables = [np.histogram2d(passed[this], passed[other], bins=2)[0] for this, other, _ in pairs]
    expected = [mcnemar(table, exact=True).pvalue for table in tables]
    assert len(expected) == 3
    assert [paired["p"] for *_, paired in pairs] == pytest.approx(expected)
    assert [paired["p_holm"] for *_, paired in pairs] == pytest.approx(multipletests(expected, method="holm")[1])


@pytest.mark.parametrize("seed", range(3))
def test_sites_get_a_cluster_robust_interval_and_a_permutation_test(gilnun, folder, seed):
    sites = 12
    passed, site_of, report = reported(gilnun, folder, seed, sites)
    for own, summary in zip(passed, report, strict=True):
        # Over clusters of one size, the jackknife's variance of a mean is the usual cluster-robust one.
        variance = OLS(own, np.ones(TASKS)).fit(cov_type="cluster", cov_kwds={"groups": site_of}).bse[0] ** 2
        worth = min(own.var() / variance, TASKS)
        alpha = 2 * stats.norm.sf(stats.t.ppf(0.975, sites - 1))
        expected = proportion_confint(own.mean() * worth, worth, alpha=alpha, method="wilson")
        assert summary["clustered_interval"] == pytest.approx(expected)
    pairs = list(comparisons(report))
    assert len(pairs) == 3
    for this, other, paired in pairs:
        sums = np.bincount(site_of, passed[this] - passed[other])
        test = stats.permutation_test((sums,), np.sum, permutation_type="samples", n_resamples=np.inf)
        assert paired["p"] == pytest.approx(test.pvalue)
