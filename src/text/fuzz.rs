//! Generates random inputs for the parsers' tests. The seeds are fixed, so a failure can be repeated.

use fastrand::Rng;

/// These pieces tend to break parsers: punctuation, characters of several bytes, and extreme numbers.
const PIECES: [&str; 36] = [
    "\"",
    "'",
    "\\",
    "\n",
    "\r\n",
    "\t",
    " ",
    ",",
    ":",
    "=",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "<",
    ">",
    "/",
    "%",
    "+",
    "-",
    "*",
    "가",
    "\u{1100}\u{1161}",
    "１",
    "İ",
    "😀",
    "\u{feff}",
    "\0",
    "0",
    "7",
    "1e999",
    "18446744073709551616",
    "null",
    "a",
];

/// Returns texts that are made only of such pieces.
pub fn texts(count: usize) -> impl Iterator<Item = String> {
    let mut rng = Rng::with_seed(1);
    (0..count).map(move |_| (0..rng.usize(..12)).map(|_| piece(&mut rng)).collect())
}

/// Returns copies of the samples, each with a few ranges removed, repeated or replaced.
pub fn damaged(samples: &[&str], count: usize) -> Vec<String> {
    let mut rng = Rng::with_seed(2);
    let damage = |sample: &&str| {
        let mut text = Vec::from_iter(sample.chars());
        for _ in 0..rng.usize(1..4) {
            let start = rng.usize(..=text.len());
            let range = start..(start + rng.usize(..6)).min(text.len());
            match rng.u8(..8) {
                0 => text.truncate(start),
                1 => text.extend_from_within(range),
                2 => drop(text.drain(range)),
                3 | 4 => drop(text.splice(range, piece(&mut rng).chars())),
                _ => drop(text.splice(start..start, piece(&mut rng).chars())),
            }
        }
        String::from_iter(text)
    };
    samples.iter().cycle().take(count).map(damage).collect()
}

fn piece(rng: &mut Rng) -> &'static str {
    PIECES[rng.usize(..PIECES.len())]
}
