//! The formulas for intervals and tests, on plain numbers. Each is tested against values from SciPy or statsmodels.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// The normal quantile for a 95% interval.
pub const Z_95: f64 = 1.959963984540054;

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    weighted_mean(values.into_iter().map(|value| (value, 1.0)))
}

/// Each pair is a value and its weight.
pub fn weighted_mean(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    let mut total = Cluster::default();
    for (value, weight) in pairs {
        total.add(value, weight);
    }
    (total.size > 0.0).then(|| total.sum / total.size)
}

/// The weighted sum of tasks whose results may be correlated, such as the tasks on one site.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cluster {
    pub sum: f64,
    pub size: f64,
}

impl Cluster {
    pub fn add(&mut self, value: f64, weight: f64) {
        self.sum += value * weight;
        self.size += weight;
    }
}

/// Returns Wilson's 95% interval.
pub fn wilson(successes: usize, trials: usize) -> Option<[f64; 2]> {
    (trials > 0).then(|| wilson_for_rate(successes as f64 / trials as f64, trials as f64, Z_95))
}

/// Returns Wilson's interval for any rate and any effective sample size. Neither has to come from whole counts.
pub fn wilson_for_rate(rate: f64, trials: f64, quantile: f64) -> [f64; 2] {
    let spread = quantile * quantile / trials;
    let half_width = quantile * (rate * (1.0 - rate) / trials + spread / (4.0 * trials)).sqrt();
    let centre = rate + spread / 2.0;
    let low = (centre - half_width) / (1.0 + spread);
    let high = (centre + half_width) / (1.0 + spread);
    // Rounding must not leave the rate outside its own interval at 0 or 1.
    [low.clamp(0.0, rate), high.clamp(rate, 1.0)]
}

/// Returns Wilson's interval for the effective sample size of clustered tasks.
///
/// That size follows from the jackknife variance, and is at most the real number of tasks. The quantile comes from
/// Student's t, because there may be few clusters.
pub fn clustered_wilson(clusters: &[Cluster]) -> Option<[f64; 2]> {
    let quantile = t_distribution(clusters)?.inverse_cdf(0.975);
    let tasks: f64 = clusters.iter().map(|cluster| cluster.size).sum();
    let Estimate { mean: rate, variance } = jackknife(clusters);
    let effective_size = if rate <= 0.0 || rate >= 1.0 {
        // There is no variance to use here, so each cluster counts as one task.
        clusters.len() as f64
    } else {
        (rate * (1.0 - rate) / variance).min(tasks)
    };
    Some(wilson_for_rate(rate.clamp(0.0, 1.0), effective_size, quantile))
}

/// Returns Kish's effective sample size. Unequal weights make it smaller than the number of weights.
fn kish_size(weights: impl Iterator<Item = f64> + Clone) -> f64 {
    weights.clone().sum::<f64>().powi(2) / weights.map(|weight| weight * weight).sum::<f64>()
}

struct Estimate {
    mean: f64,
    variance: f64,
}

/// Returns the mean of two or more clusters, and its variance from leaving out one cluster at a time.
fn jackknife(clusters: &[Cluster]) -> Estimate {
    let sum: f64 = clusters.iter().map(|cluster| cluster.sum).sum();
    let size: f64 = clusters.iter().map(|cluster| cluster.size).sum();
    let mean = sum / size;
    let shifts = clusters.iter().map(|cluster| (sum - cluster.sum) / (size - cluster.size) - mean);
    let count = clusters.len() as f64;
    Estimate { mean, variance: (count - 1.0) / count * shifts.map(|shift| shift * shift).sum::<f64>() }
}

/// The degrees of freedom are the effective number of clusters minus one. Returns `None` for fewer than two clusters.
fn t_distribution(clusters: &[Cluster]) -> Option<StudentsT> {
    if clusters.len() < 2 {
        return None;
    }
    let effective_clusters = kish_size(clusters.iter().map(|cluster| cluster.size));
    StudentsT::new(0.0, 1.0, (effective_clusters - 1.0).max(1.0)).ok()
}

/// Returns the chance that `k` draws without replacement from `total` things all come from a subset of this size.
pub fn chance_all_in_subset(subset: usize, total: usize, k: usize) -> f64 {
    (0..k).map(|drawn| subset.saturating_sub(drawn) as f64 / (total - drawn) as f64).product()
}

/// Returns the two-sided p-value of a sum of differences. The null hypothesis is that each cluster's difference is
/// equally likely to have either sign. For differences of 1 and -1, this is McNemar's exact test.
pub fn sign_flip_test(clusters: &[Cluster]) -> f64 {
    /// Sums are rounded to this fraction of a task. Rounding treats both signs alike, so the test stays exact.
    const GRID: f64 = 60.0;
    /// If the exact test needs more work than this, there are enough clusters for the normal approximation.
    const MAX_ADDITIONS: f64 = 1e8;

    let sums = Vec::from_iter(clusters.iter().map(|cluster| (cluster.sum * GRID).round()).filter(|sum| *sum != 0.0));
    let Some(unit) = sums.iter().map(|sum| sum.abs() as usize).reduce(greatest_common_divisor) else { return 1.0 };
    let total = sums.iter().sum::<f64>().abs();
    let smaller_side = (sums.iter().map(|sum| sum.abs()).sum::<f64>() - total) / 2.0 / unit as f64;
    if smaller_side * sums.len() as f64 > MAX_ADDITIONS {
        let deviation = sums.iter().map(|sum| sum * sum).sum::<f64>().sqrt();
        return (2.0 * Normal::standard().sf((total - unit as f64) / deviation)).min(1.0);
    }
    // `chances[n]` is the chance that the clusters with a given sign add up to `n` units.
    let mut chances = vec![0.0; smaller_side as usize + 1];
    chances[0] = 1.0;
    for size in sums.iter().map(|sum| sum.abs() as usize / unit) {
        for sum in (0..chances.len()).rev() {
            let with_this_cluster = if sum >= size { chances[sum - size] } else { 0.0 };
            chances[sum] = (chances[sum] + with_this_cluster) / 2.0;
        }
    }
    (2.0 * chances.iter().sum::<f64>()).min(1.0)
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

pub struct TTest {
    pub interval: [f64; 2],
    pub p: f64,
}

/// Runs Student's t-test on a mean difference, with the jackknife variance over clusters.
///
/// Following Bonett and Price, it adds one task that only the first run passed and one that only the second passed.
/// Otherwise a few tasks that happen to have the same difference would look certain.
pub fn t_test(clusters: &[Cluster]) -> Option<TTest> {
    let distribution = t_distribution(clusters)?;
    let added = [Cluster { sum: 1.0, size: 1.0 }, Cluster { sum: -1.0, size: 1.0 }];
    let Estimate { mean: difference, variance } = jackknife(&[clusters, &added].concat());
    let half_width = distribution.inverse_cdf(0.975) * variance.sqrt();
    Some(TTest {
        interval: [(difference - half_width).max(-1.0), (difference + half_width).min(1.0)],
        p: 2.0 * distribution.sf(difference.abs() / variance.sqrt()),
    })
}

/// Applies Holm's correction for multiple tests. The results are in the order of `p_values`.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut sorted = p_values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let adjust = |p: &f64| {
        let up_to_p = sorted.iter().take_while(|other| *other <= p);
        let scaled = up_to_p.enumerate().map(|(rank, other)| other * (sorted.len() - rank) as f64);
        scaled.fold(0.0, f64::max).min(1.0)
    };
    p_values.iter().map(adjust).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_near(got: &[f64], expected: &[f64]) {
        assert!(got.len() == expected.len() && got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-8), "{got:?}");
    }

    #[test]
    fn wilson_agrees_with_scipy() {
        // binomtest(k, n).proportion_ci(method="wilson")
        assert_near(&wilson(184, 300).unwrap(), &[0.5571245198, 0.6666764067]);
        assert_near(&wilson(0, 3).unwrap(), &[0.0, 0.5614970318]);
        assert_near(&wilson(28, 28).unwrap(), &[0.8793566952, 1.0]);
    }

    #[test]
    fn clustering_agrees_with_statsmodels() {
        // v is the jackknife's variance of OLS(y, 1) over clusters; n = min(p * (1 - p) / v, len(y));
        // proportion_confint(p * n, n, alpha=2 * norm.sf(t.ppf(0.975, freedom)), method="wilson")
        let of = |counts: &[(u8, u8)]| {
            let clusters = counts.iter().map(|&(sum, size)| Cluster { sum: sum.into(), size: size.into() });
            clustered_wilson(&Vec::from_iter(clusters))
        };
        assert_near(&of(&[(5, 6), (0, 4), (3, 3), (1, 7), (2, 5)]).unwrap(), &[0.1086798567, 0.8350670634]);
        assert_near(&of(&[(1, 2), (2, 4), (3, 6)]).unwrap(), &[0.0737769656, 0.9262230344]);
        assert_near(&of(&[(2, 2), (4, 4), (6, 6)]).unwrap(), &[0.0859548145, 1.0000000000]);
        assert_eq!(of(&[(1, 2)]), None);
    }

    #[test]
    fn draws_agree_with_scipy() {
        // hypergeom(tries, subset, k).pmf(k)
        assert_near(
            &[chance_all_in_subset(3, 5, 2), chance_all_in_subset(1, 5, 2), chance_all_in_subset(7, 10, 3)],
            &[0.3000000000, 0.0000000000, 0.2916666667],
        );
    }

    #[test]
    fn paired_tests_agree_with_statsmodels_and_scipy() {
        let of = |sums: &[f64]| Vec::from_iter(sums.iter().map(|&sum| Cluster { sum, size: 1.0 }));
        let pairs = |first, second, ties| of(&[vec![1.0; first], vec![-1.0; second], vec![0.0; ties]].concat());
        // mcnemar([[0, b], [c, 0]], exact=True).pvalue
        let p = [(46, 31), (2, 9), (4, 4), (0, 0)].map(|(first, second)| sign_flip_test(&pairs(first, second, 5)));
        assert_near(&p, &[0.1100155990, 0.0654296875, 1.0000000000, 1.0000000000]);
        assert!((sign_flip_test(&pairs(15_000, 15_300, 0)) - 0.0858478211).abs() < 1e-5);
        // permutation_test((sums,), np.sum, permutation_type="samples", n_resamples=np.inf).pvalue
        assert_near(&[sign_flip_test(&of(&[2.0, -0.5, 1.25, 3.0, 0.2, -1.0, 4.0, 1.5, 0.0, 2.0 / 3.0]))], &[0.0546875]);
        // t.interval(0.95, 299, d.mean(), sem(d)), where d has a 1 and a -1 added
        assert_near(&t_test(&pairs(46, 31, 223)).unwrap().interval, &[-0.0080713958, 0.1074091441]);
        assert!(t_test(&pairs(1, 0, 0)).is_none());
        // multipletests(p, method="holm")[1]
        assert_near(
            &holm(&[0.04, 0.01, 0.03, 0.01, 0.6]),
            &[0.0900000000, 0.0500000000, 0.0900000000, 0.0500000000, 0.6000000000],
        );
    }
}
