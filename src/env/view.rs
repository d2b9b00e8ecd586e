//! What an agent is shown. These types have no field for a check, a gold answer or a withheld search result, so no
//! driver has to hide anything.

use jiff::civil::Date;
use serde::Serialize;

use crate::domain::observation::{
    ActionResult, Control, Notice, Observation, PageError, ScrollPosition, SearchResult, TabSummary,
};
use crate::domain::task::Brief;
use crate::files::image::Image;
use crate::store::trace::{ActionRecord, Step, Turn};

/// Everything that an agent knows when it chooses its next actions.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) brief: &'a Brief,
    /// Today's date in the browser's time zone.
    pub(crate) date: Date,
    /// The earlier steps of the episode, oldest first.
    pub(crate) steps: &'a [PastStep],
    pub(crate) screen: &'a Screen,
    /// `None` if the run has no search.
    pub(crate) searches_left: Option<usize>,
}

/// The part of an [`Observation`] that an agent may see. The fields have the same meaning there.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Screen {
    pub url: String,
    pub title: String,
    pub frames: Vec<String>,
    pub tabs: Vec<TabSummary>,
    pub screenshot: Option<Image>,
    pub controls: Vec<Control>,
    pub scroll: Option<ScrollPosition>,
    pub notices: Vec<Notice>,
    pub trouble: Option<PageError>,
}

/// An earlier step. It leaves out the request and the list of controls, so that a long episode needs little memory.
#[derive(Debug, Clone)]
pub struct PastStep {
    /// Counted from 0.
    pub index: usize,
    /// What the agent saw before it acted.
    pub screen: Screen,
    /// The searches that were left before it acted.
    pub searches_left: Option<usize>,
    pub turn: Turn,
    pub actions: Vec<PastAction>,
}

/// An earlier action with its result.
pub type PastAction = ActionRecord<ShownSearch>;

/// The part of a search that an agent may see.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ShownSearch {
    pub results: Vec<SearchResult>,
    /// The address at which the browser shows the results.
    #[serde(skip)]
    pub page: Option<String>,
}

impl From<&Observation> for Screen {
    fn from(observation: &Observation) -> Self {
        Self {
            url: observation.url.clone(),
            title: observation.title.clone(),
            frames: observation.frames.clone(),
            tabs: observation.tabs.clone(),
            screenshot: observation.screenshot.clone(),
            controls: observation.controls.clone(),
            scroll: observation.scroll,
            notices: observation.notices.clone(),
            trouble: observation.trouble.clone(),
        }
    }
}

impl From<Step> for PastStep {
    fn from(step: Step) -> Self {
        Self {
            index: step.index,
            screen: Screen { controls: Vec::new(), ..Screen::from(&step.observation) },
            searches_left: step.searches_left,
            turn: Turn { request: None, ..step.turn },
            actions: step.actions.into_iter().map(PastAction::from).collect(),
        }
    }
}

impl From<ActionRecord> for PastAction {
    fn from(record: ActionRecord) -> Self {
        let ActionResult { error, cause, point, hit, read, search, notices, settled } = record.result;
        let search = search.map(|search| ShownSearch { results: search.results, page: search.page });
        Self {
            action: record.action,
            result: ActionResult { error, cause, point, hit, read, search, notices, settled },
        }
    }
}

impl PastStep {
    /// Frees the bytes of the pictures that it read, which are on disk too.
    pub(super) fn drop_read_picture_data(&mut self) {
        for picture in self.actions.iter_mut().filter_map(|past| past.result.read.as_mut()?.picture.as_mut()) {
            picture.data = Default::default();
        }
    }

    /// Frees the screenshot's bytes, which are on disk. Its name and hash stay.
    pub(super) fn drop_screenshot_data(&mut self) {
        if let Some(screenshot) = &mut self.screen.screenshot {
            screenshot.data = Default::default();
        }
    }
}
