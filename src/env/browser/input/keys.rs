//! Parses key combinations as models write them, and makes their key events. It sends nothing.

use chromiumoxide::cdp::browser_protocol::input::{DispatchKeyEventParams, DispatchKeyEventType as KeyEventType};
use chromiumoxide::keys::{KeyDefinition, USKEYBOARD_LAYOUT};

use crate::domain::key_names::canonical_name;

pub const ALT: i64 = 1;
pub const CONTROL: i64 = 2;
pub const SHIFT: i64 = 8;
const MODIFIERS: [(&str, i64); 3] = [("Control", CONTROL), ("Alt", ALT), ("Shift", SHIFT)];

/// A key, with the modifiers that are held for it.
#[derive(Clone, Copy)]
pub struct Chord {
    pub modifiers: i64,
    pub key: &'static KeyDefinition,
}

impl Chord {
    /// Parses `Control+a`, or several chords that are separated by spaces. The error is the name that is not a key.
    pub fn parse_all(keys: &str) -> Result<Vec<Self>, String> {
        if let Some(key) = key_named(keys) {
            return Ok(vec![Self { modifiers: 0, key }]);
        }
        let joined = keys.replace(" + ", "+");
        let chords: Vec<_> = joined.split_whitespace().map(Self::parse).collect::<Result<_, _>>()?;
        if chords.is_empty() { Err(keys.to_owned()) } else { Ok(chords) }
    }

    fn parse(chord: &str) -> Result<Self, String> {
        let (held, last) = match chord.strip_suffix("++") {
            Some(held) => (held, "+"),
            None => chord.rsplit_once('+').filter(|_| chord != "+").unwrap_or(("", chord)),
        };
        let modifiers = parse_modifiers(held)?;
        // `Control+A` is how people write Control and the A key, without Shift.
        let last = match modifiers {
            0 => last.to_owned(),
            SHIFT => last.to_uppercase(),
            _ => last.to_lowercase(),
        };
        Ok(Self { modifiers, key: key_named(&last).ok_or(last)? })
    }

    /// Returns the chord that types this character on a US keyboard, if one does.
    pub fn for_character(character: char) -> Option<Self> {
        if character != ' ' && !character.is_ascii_graphic() {
            return None;
        }
        let key = key_named(&character.to_string())?;
        let shifted = character.is_ascii_uppercase() || "~!@#$%^&*()_+{}|:\"<>?".contains(character);
        Some(Self { modifiers: if shifted { SHIFT } else { 0 }, key })
    }

    pub fn is(&self, modifiers: i64, key: &str) -> bool {
        self.modifiers == modifiers && self.key.key == key
    }

    /// Returns the events in order: the modifiers go down, the key goes down and up, and the modifiers go up.
    pub fn events(&self) -> Vec<DispatchKeyEventParams> {
        let held_modifiers = MODIFIERS.iter().filter(|(_, bit)| self.modifiers & bit != 0);
        let held: Vec<_> = held_modifiers.filter_map(|(name, _)| key_named(name)).collect();
        let text = self.text();
        let down_type = if text.is_some() { KeyEventType::KeyDown } else { KeyEventType::RawKeyDown };
        let down = DispatchKeyEventParams {
            text: text.map(str::to_owned),
            commands: self.editing_command().map(|command| vec![command.to_owned()]),
            ..key_event(down_type, self.key, self.modifiers)
        };
        let mut events: Vec<_> =
            held.iter().map(|key| key_event(KeyEventType::RawKeyDown, key, self.modifiers)).collect();
        events.extend([down, key_event(KeyEventType::KeyUp, self.key, self.modifiers)]);
        events.extend(held.iter().map(|key| key_event(KeyEventType::KeyUp, key, 0)));
        events
    }

    /// Returns the text that the chord types. With Control or Alt held, it types none.
    fn text(&self) -> Option<&'static str> {
        if self.modifiers & !SHIFT != 0 {
            return None;
        }
        let is_character = self.key.key.chars().count() == 1;
        self.key.text.or(is_character.then_some(self.key.key))
    }

    /// On macOS the browser gets these commands from the system's menus, which synthetic keys do not reach.
    fn editing_command(&self) -> Option<&'static str> {
        let commands = [("a", "selectAll"), ("c", "copy"), ("v", "paste"), ("x", "cut"), ("z", "undo"), ("y", "redo")];
        commands.iter().find(|(key, _)| self.is(CONTROL, key)).map(|(_, command)| *command)
    }
}

/// Parses `Control+Shift` into the protocol's bits. The error is the name that is not a modifier.
pub fn parse_modifiers(held: &str) -> Result<i64, &str> {
    let mut bits = 0;
    for name in held.split('+').filter(|name| !name.is_empty()) {
        let key = key_named(name).ok_or(name)?;
        let (_, bit) = MODIFIERS.iter().find(|(modifier, _)| *modifier == key.key).ok_or(name)?;
        bits |= bit;
    }
    Ok(bits)
}

fn key_named(name: &str) -> Option<&'static KeyDefinition> {
    let name = canonical_name(name);
    let has_name =
        |key: &&KeyDefinition| if name.len() > 1 { key.key.eq_ignore_ascii_case(&name) } else { key.key == name };
    // A key of the main keyboard is preferred to one of the same name on the number pad.
    USKEYBOARD_LAYOUT.iter().filter(has_name).min_by_key(|key| key.code.starts_with("Numpad"))
}

fn key_event(kind: KeyEventType, key: &KeyDefinition, modifiers: i64) -> DispatchKeyEventParams {
    DispatchKeyEventParams {
        key: Some(key.key.to_owned()),
        code: Some(key.code.to_owned()),
        windows_virtual_key_code: Some(key.key_code),
        modifiers: Some(modifiers),
        ..DispatchKeyEventParams::new(kind)
    }
}

/// While an input method has a key, the page sees only that some key went down or up.
pub fn ime_key_event(kind: KeyEventType) -> DispatchKeyEventParams {
    key_event(kind, &KeyDefinition { key: "Process", key_code: 229, code: "", text: None }, 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    fn read(keys: &str) -> Vec<(i64, &'static str)> {
        Chord::parse_all(keys).unwrap().iter().map(|chord| (chord.modifiers, chord.key.key)).collect()
    }

    #[test]
    fn keys_are_read_as_models_write_them() {
        for select_all in ["Control+a", "ctrl + A", "Meta+a", "CMD+A"] {
            assert_eq!(read(select_all), [(CONTROL, "a")]);
        }
        assert_eq!(read("Page_Down"), read("page down"));
        assert_eq!(read("down down return"), [(0, "ArrowDown"), (0, "ArrowDown"), (0, "Enter")]);
        assert_eq!(read("Shift+Tab ctrl++ - space"), [(SHIFT, "Tab"), (CONTROL, "+"), (0, "-"), (0, " ")]);
    }

    #[test]
    fn an_unknown_name_is_given_back() {
        assert_eq!(Chord::parse_all("Hyper+a").err().unwrap(), "Hyper");
        assert_eq!(Chord::parse_all("가").err().unwrap(), "가");
        assert!(Chord::parse_all("").is_err());
    }

    #[test]
    fn every_printable_character_has_a_key() {
        assert!((' '..='~').all(|c| Chord::for_character(c).is_some_and(|chord| chord.key.key == c.to_string())));
    }

    #[test]
    fn damaged_keys_are_refused_or_each_can_be_pressed() {
        let read = fuzz::damaged(&["ctrl + Shift+a Page_Down", "ctrl++ -"], 3000)
            .into_iter()
            .flat_map(|keys| Chord::parse_all(&keys));
        let chords = read.collect::<Vec<_>>().concat();
        assert!(!chords.is_empty() && chords.iter().all(|chord| chord.events().len() >= 2));
    }
}
