//! Formats sums of money for people.

/// Formats a sum in US dollars. A small sum keeps more digits, because one call often costs less than a cent.
pub fn dollars(sum: f64) -> String {
    if sum >= 1.0 || sum == 0.0 { format!("${sum:.2}") } else { format!("${sum:.4}") }
}
