//! The language and the time zone that a browser shows to sites.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::text::pattern;

const SEOUL: &str = "Asia/Seoul";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Region {
    /// A language tag, such as `ko-KR`.
    pub locale: String,
    /// An IANA time zone name, such as `Asia/Seoul`.
    pub timezone: String,
}

impl Default for Region {
    fn default() -> Self {
        Self { locale: "ko-KR".to_owned(), timezone: SEOUL.to_owned() }
    }
}

impl Region {
    pub fn united_states() -> Self {
        Self { locale: "en-US".to_owned(), timezone: "America/New_York".to_owned() }
    }

    /// Returns the languages for `Accept-Language`, the preferred one first. Chromium puts English after any other.
    pub fn languages(&self) -> String {
        let language = self.locale.split('-').next().unwrap_or_default();
        let mut languages = vec![self.locale.as_str(), language];
        if language != "en" {
            languages.extend(["en-US", "en"]);
        }
        languages.dedup();
        languages.join(",")
    }

    pub fn date_at(&self, moment: Timestamp) -> Date {
        moment.to_zoned_datetime(TimeZone::get(&self.timezone).unwrap_or(TimeZone::UTC)).date()
    }

    /// Returns the region's name for a prompt, as in "Today is 2026-05-07 in Korea".
    pub fn name_in_prompt(&self) -> String {
        if self.timezone == SEOUL { "Korea".to_owned() } else { format!("the time zone {}", self.timezone) }
    }
}

pub fn parse_locale(typed: &str) -> Result<String, &'static str> {
    let tag = typed.replace('_', "-");
    let is_tag = pattern("^[a-z]{2,3}(-[A-Z][a-z]{3})?(-([A-Z]{2}|[0-9]{3}))?$").is_match(&tag);
    is_tag.then_some(tag).ok_or("write a language tag such as ko-KR or en-US")
}

pub fn parse_timezone(typed: &str) -> Result<String, &'static str> {
    let name = TimeZone::get(typed).ok().and_then(|zone| zone.iana_name().map(str::to_owned));
    name.ok_or("write an IANA name such as Asia/Seoul or America/New_York")
}
