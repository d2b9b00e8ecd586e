//! Defines how the episode rules on pages and texts. The browser layer must not know the reasons for a ruling.

use url::Url;

use crate::domain::observation::Notice;

/// Rules on each page that the address policy allows.
pub trait NavigationPolicy: Send + Sync {
    /// Returns `Ok` if the page may open, with any notice to give as it does. An error is the notice to give instead.
    ///
    /// `form` is the body of a POST. `is_tab` is false for a page in a frame.
    fn check_page(&self, url: &Url, form: Option<&str>, is_tab: bool) -> Result<Option<Notice>, Notice>;

    /// Returns the notice to give if `read` must withhold this text. `source` is a page's address or a file's name.
    fn check_text(&self, source: &str, text: &str) -> Option<Notice>;
}
