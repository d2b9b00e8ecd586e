//! Reads chords as models write them, and makes the events of a key.

use chromiumoxide::cdp::browser_protocol::input::{DispatchKeyEventParams, DispatchKeyEventType as Kind};
use chromiumoxide::keys::{KeyDefinition, USKEYBOARD_LAYOUT};

use crate::domain::key_names::usual_name;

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
    /// Reads `Control+a`, or several such with spaces between. The error is the name that is no key.
    pub fn parse_all(keys: &str) -> Result<Vec<Self>, String> {
        if let Some(key) = named(keys) {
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
        let modifiers = modifiers(held)?;
        // `Control+A` is how people write Control and the A key, without Shift.
        let last = match modifiers {
            0 => last.to_owned(),
            SHIFT => last.to_uppercase(),
            _ => last.to_lowercase(),
        };
        Ok(Self { modifiers, key: named(&last).ok_or(last)? })
    }

    /// The key that types this character on a US keyboard, if one does.
    pub fn typing(character: char) -> Option<Self> {
        let key = named(&character.to_string()).filter(|_| character == ' ' || character.is_ascii_graphic())?;
        let shifted = character.is_ascii_uppercase() || "~!@#$%^&*()_+{}|:\"<>?".contains(character);
        Some(Self { modifiers: if shifted { SHIFT } else { 0 }, key })
    }

    pub fn is(&self, modifiers: i64, key: &str) -> bool {
        self.modifiers == modifiers && self.key.key == key
    }

    /// Modifiers down, the key down and up, modifiers up.
    pub fn events(&self) -> Vec<DispatchKeyEventParams> {
        let held = || MODIFIERS.iter().filter(|(_, bit)| self.modifiers & bit != 0).filter_map(|(name, _)| named(name));
        let is_character = self.key.key.chars().count() == 1;
        let text = self.key.text.or(is_character.then_some(self.key.key)).filter(|_| self.modifiers & !SHIFT == 0);
        let down = DispatchKeyEventParams {
            text: text.map(str::to_owned),
            commands: self.editing_command().map(|command| vec![command.to_owned()]),
            ..event(if text.is_some() { Kind::KeyDown } else { Kind::RawKeyDown }, self.key, self.modifiers)
        };
        let mut events: Vec<_> = held().map(|key| event(Kind::RawKeyDown, key, self.modifiers)).collect();
        events.extend([down, event(Kind::KeyUp, self.key, self.modifiers)]);
        events.extend(held().map(|key| event(Kind::KeyUp, key, 0)));
        events
    }

    /// On macOS the browser has these from the system's menus, which synthetic keys do not reach.
    fn editing_command(&self) -> Option<&'static str> {
        let commands = [("a", "selectAll"), ("c", "copy"), ("v", "paste"), ("x", "cut"), ("z", "undo"), ("y", "redo")];
        commands.iter().find(|(key, _)| self.is(CONTROL, key)).map(|(_, command)| *command)
    }
}

/// Reads `Control+Shift`. The error is the name that is no modifier.
pub fn modifiers(held: &str) -> Result<i64, &str> {
    held.split('+').filter(|name| !name.is_empty()).try_fold(0, |bits, name| {
        let found = named(name).and_then(|key| MODIFIERS.iter().find(|(modifier, _)| *modifier == key.key));
        Ok(bits | found.ok_or(name)?.1)
    })
}

fn named(name: &str) -> Option<&'static KeyDefinition> {
    let name = usual_name(name);
    let fits =
        |key: &&KeyDefinition| if name.len() > 1 { key.key.eq_ignore_ascii_case(&name) } else { key.key == name };
    USKEYBOARD_LAYOUT.iter().filter(fits).min_by_key(|key| key.code.starts_with("Numpad"))
}

fn event(kind: Kind, key: &KeyDefinition, modifiers: i64) -> DispatchKeyEventParams {
    DispatchKeyEventParams {
        key: Some(key.key.to_owned()),
        code: Some(key.code.to_owned()),
        windows_virtual_key_code: Some(key.key_code),
        modifiers: Some(modifiers),
        ..DispatchKeyEventParams::new(kind)
    }
}

/// While an input method has a key, the page sees only that one went down or up.
pub fn process_key(kind: Kind) -> DispatchKeyEventParams {
    event(kind, &KeyDefinition { key: "Process", key_code: 229, code: "", text: None }, 0)
}

#[cfg(test)]
mod tests {
    use super::*;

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
        assert!((' '..='~').all(|c| Chord::typing(c).is_some_and(|chord| chord.key.key == c.to_string())));
    }

    #[test]
    fn damaged_keys_are_refused_or_each_can_be_pressed() {
        let read = crate::text::fuzz::damaged(&["ctrl + Shift+a Page_Down", "ctrl++ -"], 3000)
            .into_iter()
            .flat_map(|keys| Chord::parse_all(&keys));
        let chords = read.collect::<Vec<_>>().concat();
        assert!(!chords.is_empty() && chords.iter().all(|chord| chord.events().len() >= 2));
    }
}
