//! How far raters agree beyond chance. Each formula is tested against another implementation's values.

use std::collections::BTreeMap;

/// Cohen's, from what two raters said of each item. It has no value if both always said the same one thing.
pub fn kappa<T: Ord>(pairs: &[(T, T)]) -> Option<f64> {
    let (firsts, seconds) = (counts(pairs.iter().map(|pair| &pair.0)), counts(pairs.iter().map(|pair| &pair.1)));
    let (items, agreed) = (pairs.len() as f64, pairs.iter().filter(|(first, second)| first == second).count() as f64);
    let by_chance: f64 = firsts.iter().map(|(value, count)| count * seconds.get(value).unwrap_or(&0.0)).sum();
    (by_chance < items * items).then(|| (items * agreed - by_chance) / (items * items - by_chance))
}

/// Krippendorff's for nominal values, from what any number of raters said of each item. Likewise.
pub fn alpha<T: Ord>(items: &[Vec<T>]) -> Option<f64> {
    let unlike_pairs = |counts: BTreeMap<&T, f64>| {
        counts.values().sum::<f64>().powi(2) - counts.values().map(|count| count * count).sum::<f64>()
    };
    let shared = || items.iter().filter(|values| values.len() > 1);
    let observed: f64 = shared().map(|values| unlike_pairs(counts(values)) / (values.len() - 1) as f64).sum();
    let (values, expected) = (shared().flatten().count() as f64, unlike_pairs(counts(shared().flatten())));
    (expected > 0.0).then(|| 1.0 - (values - 1.0) * observed / expected)
}

fn counts<T: Ord>(values: impl IntoIterator<Item = T>) -> BTreeMap<T, f64> {
    let mut counts = BTreeMap::new();
    values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1.0);
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kappa_agrees_with_statsmodels() {
        // cohens_kappa(table).kappa
        let of = |first: &str, second: &str| kappa(&Vec::from_iter(first.chars().zip(second.chars())));
        assert!((of("aaaabbbccc", "aaabbbcccb").unwrap() - 0.5522388060).abs() < 1e-9);
        assert_eq!([of("ab", "ba"), of("aa", "aa"), of("", "")], [Some(-1.0), None, None]);
    }

    #[test]
    fn alpha_agrees_with_the_krippendorff_package() {
        // alpha(reliability_data, level_of_measurement="nominal")
        let of = |items: &str| alpha(&Vec::from_iter(items.split(' ').map(|item| Vec::from_iter(item.chars()))));
        assert!((of("aaa aab bb c ccb abca aa bbb").unwrap() - 0.4336043360).abs() < 1e-9);
        assert_eq!([of("aa bb"), of("aa aaa b")], [Some(1.0), None]);
    }
}
