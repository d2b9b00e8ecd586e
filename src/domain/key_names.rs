//! Translates the many names that models and data sets use for keyboard keys. It does not press any key.

/// Each key's name, with its aliases. Meta is read as Control, because that is what a model trained on a Mac means.
const ALIASES: [(&str, &[&str]); 16] = [
    ("Control", &["ctrl", "meta", "cmd", "command", "super", "win", "controlormeta", "controll", "ctrlleft", "superl"]),
    ("Alt", &["option", "altl", "altleft"]),
    ("Shift", &["shiftl", "shiftleft"]),
    ("Enter", &["return", "kpenter", "엔터"]),
    ("Escape", &["esc"]),
    (" ", &["space", "spacebar"]),
    ("Delete", &["del"]),
    ("ArrowUp", &["up"]),
    ("ArrowDown", &["down"]),
    ("ArrowLeft", &["left"]),
    ("ArrowRight", &["right"]),
    ("PageUp", &["pgup", "prior"]),
    ("PageDown", &["pgdn", "next"]),
    ("+", &["plus"]),
    ("-", &["minus"]),
    ("=", &["equal"]),
];

/// Returns the key's name for one of its aliases. Any other name is put in lower case, unless it is one character.
pub fn canonical_name(name: &str) -> String {
    let plain = if name.len() > 1 { name.trim().to_lowercase().replace(['_', '-', ' '], "") } else { name.to_owned() };
    let found = ALIASES.iter().find(|(_, aliases)| aliases.contains(&plain.as_str()));
    found.map_or(plain, |(name, _)| (*name).to_owned())
}
