//! Measures how well raters agree beyond chance. Each formula is tested against another implementation.

use std::collections::BTreeMap;

/// Returns Cohen's kappa, from the values that two raters gave to each item.
/// It is undefined if both raters gave one and the same value to every item.
pub fn kappa<T: Ord>(pairs: &[(T, T)]) -> Option<f64> {
    let first_counts = count_values(pairs.iter().map(|(first, _)| first));
    let second_counts = count_values(pairs.iter().map(|(_, second)| second));
    let items = pairs.len() as f64;
    let agreed = pairs.iter().filter(|(first, second)| first == second).count() as f64;
    let by_chance: f64 =
        first_counts.iter().map(|(value, count)| count * second_counts.get(value).unwrap_or(&0.0)).sum();
    (by_chance < items * items).then(|| (items * agreed - by_chance) / (items * items - by_chance))
}

/// Returns Krippendorff's alpha for nominal values, from the values that any number of raters gave to each item.
/// It is undefined if all the values are the same.
pub fn alpha<T: Ord>(items: &[Vec<T>]) -> Option<f64> {
    let rated_twice = || items.iter().filter(|values| values.len() > 1);
    let observed: f64 = rated_twice().map(|values| disagreeing_pairs(values) / (values.len() - 1) as f64).sum();
    let expected = disagreeing_pairs(rated_twice().flatten());
    let value_count = rated_twice().flatten().count() as f64;
    (expected > 0.0).then(|| 1.0 - (value_count - 1.0) * observed / expected)
}

/// Counts the ordered pairs of values that differ.
fn disagreeing_pairs<T: Ord>(values: impl IntoIterator<Item = T>) -> f64 {
    let counts = count_values(values);
    counts.values().sum::<f64>().powi(2) - counts.values().map(|count| count * count).sum::<f64>()
}

fn count_values<T: Ord>(values: impl IntoIterator<Item = T>) -> BTreeMap<T, f64> {
    let mut counts = BTreeMap::new();
    for value in values {
        *counts.entry(value).or_default() += 1.0;
    }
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
