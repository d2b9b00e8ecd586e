//! Turns what the browser itself shows over a page into notices. Its other half is `browser_ui.js`.

use serde::Deserialize;

use crate::domain::observation::Notice;

/// What the browser shows over one frame when an action has ended.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BrowserUi {
    validation: Option<ValidationBubble>,
    /// The entries of the focused field's datalist that fit its text.
    suggestions: Vec<String>,
    /// The type of the field whose picker was open.
    picker: Option<String>,
    /// The handle of the select whose own list was open.
    pub open_select: Option<String>,
}

#[derive(Deserialize)]
struct ValidationBubble {
    label: String,
    message: String,
}

impl BrowserUi {
    pub fn has_picker(&self) -> bool {
        self.picker.is_some()
    }

    pub fn into_notices(self) -> impl Iterator<Item = Notice> {
        let Self { validation, suggestions, picker, .. } = self;
        let notices = [
            validation.map(|ValidationBubble { label, message }| Notice::InvalidField { label, message }),
            (!suggestions.is_empty()).then_some(Notice::Suggestions { options: suggestions }),
            picker.map(|field_type| Notice::Picker { field_type }),
        ];
        notices.into_iter().flatten()
    }
}
