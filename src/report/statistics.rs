//! The formulas behind a report. Each is tested against values from SciPy or statsmodels.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

/// The normal quantile for a 95% interval.
pub const Z: f64 = 1.959963984540054;

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

pub fn wilson(successes: usize, trials: usize) -> Option<[f64; 2]> {
    (trials > 0).then(|| score_interval(successes as f64 / trials as f64, trials as f64, Z))
}

/// Wilson's interval over as many trials as the clusters are worth, from each one's successes and size.
///
/// That number follows from the cluster-robust variance, and is at most the real one. The quantile is Student's, since
/// the clusters may be few. At a rate of 0 or 1 there is no variance to go by, and each cluster is worth one trial.
pub fn clustered(clusters: &[(usize, usize)]) -> Option<[f64; 2]> {
    let (quantile, count) = (student(clusters.len())?, clusters.len() as f64);
    let trials = clusters.iter().map(|(_, size)| *size as f64).sum::<f64>();
    let rate = clusters.iter().map(|(successes, _)| *successes as f64).sum::<f64>() / trials;
    let squares: f64 = clusters.iter().map(|(successes, size)| (*successes as f64 - rate * *size as f64).powi(2)).sum();
    let variance = count / (count - 1.0) * squares / trials.powi(2);
    let worth = if rate == 0.0 || rate == 1.0 { count } else { (rate * (1.0 - rate) / variance).min(trials) };
    Some(score_interval(rate, worth, quantile))
}

fn score_interval(rate: f64, trials: f64, quantile: f64) -> [f64; 2] {
    let spread = quantile * quantile / trials;
    let half_width = quantile * (rate * (1.0 - rate) / trials + spread / (4.0 * trials)).sqrt();
    let [low, high] = [-half_width, half_width].map(|offset| (rate + spread / 2.0 + offset) / (1.0 + spread));
    // Rounding must not leave the rate outside its own interval at 0 or 1.
    [low.clamp(0.0, rate), high.clamp(rate, 1.0)]
}

fn student(sample: usize) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, sample.checked_sub(1)? as f64).ok()?.inverse_cdf(0.975))
}

/// The chance that `k` tries, drawn without replacement from `tries`, all come from a subset of size `subset`.
pub fn all_from(subset: usize, tries: usize, k: usize) -> f64 {
    (0..k).map(|drawn| subset.saturating_sub(drawn) as f64 / (tries - drawn) as f64).product()
}

/// McNemar's exact test, two-sided, from the pairs that only one side won.
pub fn mcnemar(first_only: usize, second_only: usize) -> f64 {
    let tail = Binomial::new(0.5, (first_only + second_only) as u64)
        .map(|pairs| pairs.cdf(first_only.min(second_only) as u64));
    tail.map_or(1.0, |tail| (2.0 * tail).min(1.0))
}

/// The paired t interval of the first rate minus the second. Pairs that all differ alike say nothing of its width.
pub fn paired_interval(first_only: usize, second_only: usize, pairs: usize) -> Option<[f64; 2]> {
    let (quantile, count) = (student(pairs)?, pairs as f64);
    let difference = (first_only as f64 - second_only as f64) / count;
    let variance = ((first_only + second_only) as f64 - count * difference * difference) / (count - 1.0);
    let half_width = quantile * (variance / count).sqrt();
    (variance > 1e-12).then(|| [(difference - half_width).max(-1.0), (difference + half_width).min(1.0)])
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
        // v = OLS(y, 1).fit(cov_type="cluster").bse ** 2; n = min(p * (1 - p) / v, len(y));
        // proportion_confint(p * n, n, alpha=2 * norm.sf(t.ppf(0.975, clusters - 1)), method="wilson")
        assert_near(&clustered(&[(5, 6), (0, 4), (3, 3), (1, 7), (2, 5)]).unwrap(), &[0.1183060262, 0.8214564251]);
        assert_near(&clustered(&[(1, 2), (2, 4), (3, 6)]).unwrap(), &[0.1105379707, 0.8894620293]);
        assert_near(&clustered(&[(2, 2), (4, 4), (6, 6)]).unwrap(), &[0.1394517282, 1.0000000000]);
        assert_eq!(clustered(&[(1, 2)]), None);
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
        // mcnemar([[0, b], [c, 0]], exact=True).pvalue
        assert_near(
            &[mcnemar(46, 31), mcnemar(2, 9), mcnemar(4, 4), mcnemar(0, 0)],
            &[0.1100155990, 0.0654296875, 1.0000000000, 1.0000000000],
        );
        // ttest_rel(first, second).confidence_interval()
        assert_near(&paired_interval(46, 31, 300).unwrap(), &[-0.0073763974, 0.1073763974]);
        assert_eq!([paired_interval(0, 0, 9), paired_interval(1, 0, 1)], [None; 2]);
        // multipletests(p, method="holm")[1]
        assert_near(
            &holm(&[0.04, 0.01, 0.03, 0.01, 0.6]),
            &[0.0900000000, 0.0500000000, 0.0900000000, 0.0500000000, 0.6000000000],
        );
    }
}
