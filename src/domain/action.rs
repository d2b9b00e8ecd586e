//! The actions that an agent can take. Each dialect translates its own words and coordinates into these.

use serde::{Deserialize, Serialize};

use crate::text::nfc;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Click {
        target: Target,
        #[serde(default)]
        button: Button,
        #[serde(default = "one")]
        count: u32,
        /// The modifier keys that are held down, such as `Control+Shift`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        held: Option<String>,
    },
    Hover {
        target: Target,
    },
    /// With a target, replaces that field's text. Without one, types where the focus is.
    Type {
        target: Option<Target>,
        text: String,
        #[serde(default)]
        enter: bool,
    },
    /// Chooses a native select's option by its label.
    Select {
        target: Target,
        option: String,
    },
    /// Presses a key combination such as `Control+a`, or several that are separated by spaces.
    Press {
        keys: String,
    },
    /// Scrolls what lies under the target, or else the page.
    Scroll {
        target: Option<Target>,
        direction: Direction,
        /// The distance. By default it is most of the height of the area that scrolls.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pixels: Option<u32>,
    },
    Drag {
        target: Target,
        to: Point,
    },
    Goto {
        url: String,
    },
    Back,
    Forward,
    SwitchTab {
        tab: usize,
    },
    /// Closes that tab, or else the current one.
    CloseTab {
        tab: Option<usize>,
    },
    Wait {
        seconds: f64,
    },
    /// Reads one page of the tab's text. Pages are counted from 1.
    Read {
        #[serde(default = "one")]
        page: u32,
    },
    /// Gives some of the task's files to a file chooser: the one that a click on the target opens, or else the one that
    /// is open.
    Upload {
        target: Option<Target>,
        file: FileNames,
    },
    /// Searches the web, which costs one search of the budget.
    Search {
        query: String,
    },
    Answer {
        text: String,
        confidence: Option<f64>,
    },
    GiveUp {
        text: String,
        confidence: Option<f64>,
    },
    /// What another harness's agent did, in that harness's words. Only an imported trace has it.
    Imported {
        text: String,
        status: Option<String>,
    },
}

fn one() -> u32 {
    1
}

/// The name of one of the task's files, or of several.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "\"file\" is a name, or a list of names")]
pub enum FileNames {
    One(String),
    Several(Vec<String>),
}

impl FileNames {
    /// Returns the names in the form that a task's files have them.
    pub fn names(&self) -> Vec<String> {
        let written = match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        };
        written.iter().map(|name| nfc(name.trim())).collect()
    }
}

/// Where a pointer action goes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Target {
    Point(Point),
    /// A number from the latest observation's controls.
    Ref {
        #[serde(rename = "ref")]
        number: usize,
    },
}

/// A position, in pixels from the viewport's top left corner.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Button {
    #[default]
    Left,
    Right,
    Middle,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Up,
    Down,
    Left,
    Right,
}

impl Action {
    /// An imported action begins with this text if it is the agent's answer.
    pub const IMPORTED_ANSWER_PREFIX: &str = "TASK_COMPLETE";

    pub fn click(at: Point) -> Self {
        Self::Click { target: Target::Point(at), button: Button::Left, count: 1, held: None }
    }

    /// Returns the point that the action aims at. An action that names a control by its number has none.
    pub fn point(&self) -> Option<Point> {
        if let Target::Point(point) = self.clone().target_mut()? { Some(*point) } else { None }
    }

    /// Returns the action with each of its points converted.
    pub fn map_points(mut self, convert: impl Fn(Point) -> Point) -> Self {
        if let Some(Target::Point(point)) = self.target_mut() {
            *point = convert(*point);
        }
        if let Self::Drag { to, .. } = &mut self {
            *to = convert(*to);
        }
        self
    }

    pub fn target_mut(&mut self) -> Option<&mut Target> {
        match self {
            Self::Click { target, .. }
            | Self::Hover { target }
            | Self::Select { target, .. }
            | Self::Drag { target, .. } => Some(target),
            Self::Type { target, .. } | Self::Scroll { target, .. } | Self::Upload { target, .. } => target.as_mut(),
            _ => None,
        }
    }
}
