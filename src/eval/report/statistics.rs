//! The formulas behind a report. Each is tested against values from SciPy or statsmodels.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// The normal quantile for a 95% interval.
pub const Z: f64 = 1.959963984540054;

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

/// Of pairs of a value and its weight.
pub fn weighted_mean(values: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    let total = values.into_iter().fold(Cluster::default(), |total, (value, weight)| total.with(value, weight));
    (total.size > 0.0).then(|| total.sum / total.size)
}

/// Tasks that may be alike, such as those on one site.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cluster {
    pub sum: f64,
    pub size: f64,
}

impl Cluster {
    pub fn with(self, value: f64, weight: f64) -> Self {
        Self { sum: self.sum + value * weight, size: self.size + weight }
    }
}

pub fn wilson(successes: usize, trials: usize) -> Option<[f64; 2]> {
    (trials > 0).then(|| score_interval(successes as f64 / trials as f64, trials as f64, Z))
}

/// Wilson's interval over as many tasks as the clusters are worth.
///
/// That number follows from the jackknife's variance, and is at most the real one. The quantile is Student's, since
/// the clusters may be few. At a rate of 0 or 1 there is no variance to go by, and each cluster is worth one task.
pub fn clustered(clusters: &[Cluster]) -> Option<[f64; 2]> {
    let quantile = student(clusters)?.inverse_cdf(0.975);
    let tasks: f64 = clusters.iter().map(|cluster| cluster.size).sum();
    let (rate, variance) = jackknife(clusters);
    let worth =
        if rate <= 0.0 || rate >= 1.0 { clusters.len() as f64 } else { (rate * (1.0 - rate) / variance).min(tasks) };
    Some(score_interval(rate.clamp(0.0, 1.0), worth, quantile))
}

/// The mean over two or more clusters, and its variance from leaving out one cluster at a time.
fn jackknife(clusters: &[Cluster]) -> (f64, f64) {
    let sum: f64 = clusters.iter().map(|cluster| cluster.sum).sum();
    let size: f64 = clusters.iter().map(|cluster| cluster.size).sum();
    let shifts = clusters.iter().map(|cluster| (sum - cluster.sum) / (size - cluster.size) - sum / size);
    let count = clusters.len() as f64;
    (sum / size, (count - 1.0) / count * shifts.map(|shift| shift * shift).sum::<f64>())
}

/// Wilson's, where the rate need not be a count over `trials`.
pub fn score_interval(rate: f64, trials: f64, quantile: f64) -> [f64; 2] {
    let spread = quantile * quantile / trials;
    let half_width = quantile * (rate * (1.0 - rate) / trials + spread / (4.0 * trials)).sqrt();
    let [low, high] = [-half_width, half_width].map(|offset| (rate + spread / 2.0 + offset) / (1.0 + spread));
    // Rounding must not leave the rate outside its own interval at 0 or 1.
    [low.clamp(0.0, rate), high.clamp(rate, 1.0)]
}

/// With one degree of freedom fewer than the clusters are worth. By Kish's formula, unequal ones are worth fewer.
fn student(clusters: &[Cluster]) -> Option<StudentsT> {
    let sizes = || clusters.iter().map(|cluster| cluster.size);
    let worth = sizes().sum::<f64>().powi(2) / sizes().map(|size| size * size).sum::<f64>();
    StudentsT::new(0.0, 1.0, (worth - 1.0).max(1.0)).ok().filter(|_| clusters.len() > 1)
}

/// The chance that `k` tries, drawn without replacement from `tries`, all come from a subset of size `subset`.
pub fn all_from(subset: usize, tries: usize, k: usize) -> f64 {
    (0..k).map(|drawn| subset.saturating_sub(drawn) as f64 / (tries - drawn) as f64).product()
}

/// The two-sided p of a sum of differences, if each cluster's own were as likely to have had the other sign.
///
/// For differences of 1 and -1 this is McNemar's exact test.
pub fn sign_flip(clusters: &[Cluster]) -> f64 {
    /// Sums are rounded to this fraction of a task. Rounding treats both signs alike, so the test stays exact.
    const GRID: f64 = 60.0;
    /// Past this much work, there are so many clusters that the normal distribution serves.
    const MOST_ADDITIONS: f64 = 1e8;
    let sums = Vec::from_iter(clusters.iter().map(|cluster| (cluster.sum * GRID).round()).filter(|sum| *sum != 0.0));
    let Some(unit) = sums.iter().map(|sum| sum.abs() as usize).reduce(greatest_common_divisor) else { return 1.0 };
    let total = sums.iter().sum::<f64>().abs();
    let smaller_side = (sums.iter().map(|sum| sum.abs()).sum::<f64>() - total) / 2.0 / unit as f64;
    if smaller_side * sums.len() as f64 > MOST_ADDITIONS {
        let deviation = sums.iter().map(|sum| sum * sum).sum::<f64>().sqrt();
        return (2.0 * Normal::standard().sf((total - unit as f64) / deviation)).min(1.0);
    }
    // By each sum up to the smaller side's: the chance that the clusters with one sign come to it.
    let mut chances = vec![0.0; smaller_side as usize + 1];
    chances[0] = 1.0;
    for size in sums.iter().map(|sum| sum.abs() as usize / unit) {
        for sum in (0..chances.len()).rev() {
            chances[sum] = (chances[sum] + sum.checked_sub(size).map_or(0.0, |without| chances[without])) / 2.0;
        }
    }
    (2.0 * chances.iter().sum::<f64>()).min(1.0)
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

pub struct StudentTest {
    pub interval: [f64; 2],
    pub p: f64,
}

/// Of a mean difference, with the jackknife's variance over clusters.
///
/// One task that each side alone passed is added, as Bonett and Price do. Otherwise a few tasks that happen to differ
/// alike would pass for certainty.
pub fn student_test(clusters: &[Cluster]) -> Option<StudentTest> {
    let student = student(clusters)?;
    let added = [1.0, -1.0].map(|sum| Cluster { sum, size: 1.0 });
    let (difference, variance) = jackknife(&[clusters, &added].concat());
    let half_width = student.inverse_cdf(0.975) * variance.sqrt();
    Some(StudentTest {
        interval: [(difference - half_width).max(-1.0), (difference + half_width).min(1.0)],
        p: 2.0 * student.sf(difference.abs() / variance.sqrt()),
    })
}

/// Holm's correction for making all these tests at once.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut sorted = p_values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let adjusted = |p: &f64| {
        let up_to = sorted.iter().enumerate().take_while(|(_, other)| *other <= p);
        up_to.map(|(rank, other)| other * (sorted.len() - rank) as f64).fold(0.0, f64::max).min(1.0)
    };
    p_values.iter().map(adjusted).collect()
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
            clustered(&Vec::from_iter(counts.iter().map(|&(sum, size)| Cluster { sum: sum.into(), size: size.into() })))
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
            &[all_from(3, 5, 2), all_from(1, 5, 2), all_from(7, 10, 3)],
            &[0.3000000000, 0.0000000000, 0.2916666667],
        );
    }

    #[test]
    fn paired_tests_agree_with_statsmodels_and_scipy() {
        let of = |sums: &[f64]| Vec::from_iter(sums.iter().map(|&sum| Cluster { sum, size: 1.0 }));
        let pairs = |first, second, ties| of(&[vec![1.0; first], vec![-1.0; second], vec![0.0; ties]].concat());
        // mcnemar([[0, b], [c, 0]], exact=True).pvalue
        let p = [(46, 31), (2, 9), (4, 4), (0, 0)].map(|(first, second)| sign_flip(&pairs(first, second, 5)));
        assert_near(&p, &[0.1100155990, 0.0654296875, 1.0000000000, 1.0000000000]);
        assert!((sign_flip(&pairs(15_000, 15_300, 0)) - 0.0858478211).abs() < 1e-5);
        // permutation_test((sums,), np.sum, permutation_type="samples", n_resamples=np.inf).pvalue
        assert_near(&[sign_flip(&of(&[2.0, -0.5, 1.25, 3.0, 0.2, -1.0, 4.0, 1.5, 0.0, 2.0 / 3.0]))], &[0.0546875]);
        // t.interval(0.95, 299, d.mean(), sem(d)), where d has a 1 and a -1 added
        assert_near(&student_test(&pairs(46, 31, 223)).unwrap().interval, &[-0.0080713958, 0.1074091441]);
        assert!(student_test(&pairs(1, 0, 0)).is_none());
        // multipletests(p, method="holm")[1]
        assert_near(
            &holm(&[0.04, 0.01, 0.03, 0.01, 0.6]),
            &[0.0900000000, 0.0500000000, 0.0900000000, 0.0500000000, 0.6000000000],
        );
    }
}
