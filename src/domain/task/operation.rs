//! The operations of recorded steps. A model's action is reduced to one of these, and then compared with the step.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Operation {
    Click,
    DoubleClick,
    RightClick,
    Hover,
    Drag,
    Type,
    Select,
    Press,
    Scroll,
    Back,
    Forward,
    SwitchTab,
    CloseTab,
    Goto,
    Wait,
    Finish,
}

/// The names of each operation, separated by spaces. The first is the one that gilnun writes.
const NAMES: [(Operation, &str); 16] = [
    (Operation::Click, "CLICK LEFT_CLICK TAP FOCUS"),
    (Operation::DoubleClick, "DOUBLE_CLICK DBLCLICK"),
    (Operation::RightClick, "RIGHT_CLICK"),
    (Operation::Hover, "HOVER MOUSE_MOVE"),
    (Operation::Drag, "DRAG"),
    (Operation::Type, "TYPE INPUT FILL"),
    (Operation::Select, "SELECT SELECT_OPTION"),
    (Operation::Press, "PRESS KEY KEYPRESS PRESS_KEY HOTKEY"),
    (Operation::Scroll, "SCROLL"),
    (Operation::Back, "BACK GO_BACK"),
    (Operation::Forward, "FORWARD GO_FORWARD"),
    (Operation::SwitchTab, "SWITCH_TAB"),
    (Operation::CloseTab, "CLOSE_TAB"),
    (Operation::Goto, "GOTO GO_TO NAVIGATE"),
    (Operation::Wait, "WAIT"),
    (Operation::Finish, "FINISH FINISHED DONE"),
];

/// These names stand for an operation together with its value.
const SHORTHANDS: [(&str, Operation, &str); 6] = [
    ("ENTER", Operation::Press, "Enter"),
    ("PRESS_ENTER", Operation::Press, "Enter"),
    ("CLEAR", Operation::Press, "Control+a Backspace"),
    ("NEW_TAB", Operation::Press, "Control+t"),
    ("SCROLL_UP", Operation::Scroll, "up"),
    ("SCROLL_DOWN", Operation::Scroll, "down"),
];

impl Operation {
    /// Returns the operation with this name, and the value that the name implies, if any.
    pub fn from_name(name: &str) -> Option<(Self, Option<&'static str>)> {
        let name = name.trim().to_uppercase().replace([' ', '-'], "_");
        if let Some((operation, _)) = NAMES.iter().find(|(_, names)| names.split(' ').any(|known| known == name)) {
            return Some((*operation, None));
        }
        let (_, operation, value) = SHORTHANDS.iter().find(|(known, ..)| *known == name)?;
        Some((*operation, Some(value)))
    }

    /// Returns the names of all operations, for a message.
    pub fn all_names() -> String {
        NAMES.map(|(operation, _)| operation.to_string()).join(", ")
    }

    /// Returns whether Ko-Bench scores steps with this operation.
    pub fn is_scored(self) -> bool {
        !matches!(self, Self::Goto | Self::Wait | Self::Finish)
    }

    pub fn uses_pointer(self) -> bool {
        matches!(self, Self::Click | Self::DoubleClick | Self::RightClick | Self::Hover | Self::Drag)
    }

    /// Returns whether the operation takes a value. If not, a value in a file is only a note, such as a button's label.
    pub fn has_value(self) -> bool {
        matches!(self, Self::Type | Self::Select | Self::Press | Self::Scroll | Self::Goto)
    }

    pub fn describe_with(self, value: &str) -> String {
        format!("{self} {value}").trim_end().to_owned()
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names = NAMES.iter().find(|(operation, _)| operation == self).map_or("", |(_, names)| names);
        f.write_str(names.split(' ').next().unwrap_or_default())
    }
}
