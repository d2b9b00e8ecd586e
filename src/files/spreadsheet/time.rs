//! Parses times as people type them and as spreadsheets save them, often with no seconds and no time zone.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::civil::{DateTime, date};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::text::pattern;

const KOREA: Offset = Offset::constant(9);
const SECOND: SignedDuration = SignedDuration::from_secs(1);
const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// A time that was written with limited precision, and so stands for a range of moments.
#[derive(Clone, Copy)]
pub struct WrittenTime {
    /// The earliest moment that the text can mean. A text with no time zone is in Korean time.
    pub start: Timestamp,
    /// The length of the range: a day, a minute, a second or a millisecond.
    precision: SignedDuration,
    has_zone: bool,
}

impl WrittenTime {
    /// Parses a date or a time. The year must come first, because `01/02/2027` can mean two different days.
    pub fn parse(text: &str) -> Option<Self> {
        let text = String::from_iter(text.nfkc());
        if let Ok(start) = text.parse::<Timestamp>() {
            let precision = if start.subsec_nanosecond() == 0 { SECOND } else { SignedDuration::from_millis(1) };
            return Some(Self { start, precision, has_zone: true });
        }
        if let Some(time) = text.parse().ok().and_then(date_from_serial) {
            return Self::in_korea(time, if text.contains('.') { MINUTE } else { DAY });
        }
        Self::parse_local(&text)
    }

    /// Parses a text with no time zone, such as `2027. 1. 2. 오후 2:30`.
    fn parse_local(text: &str) -> Option<Self> {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?xi) ^ (?<year>[0-9]{4}) \s*[-./년]?\s* (?<month>[0-9]{1,2}) \s*[-./월]?\s* (?<day>[0-9]{1,2})
                \s*[.일]? \s* (\(.\)|.요일)? [\sT]*
                (?: (?<half>오전|오후|am|pm)? \s* (?<hour>[0-9]{1,2}) \s*[:시]\s* (?<minute>[0-9]{1,2}) \s*분?
                (?: [:\s]* (?<second>[0-9]{1,2}) (\.[0-9]+)? 초? )? \s* (?<suffix>am|pm)? )? $",
            )
        });
        if text.len() < 8 {
            return None;
        }
        let found = TIME.captures(text)?;
        let part = |name: &str| found.name(name).and_then(|digits| digits.as_str().parse::<i8>().ok());
        let am_or_pm = found.name("half").or(found.name("suffix")).map(|word| word.as_str().to_lowercase());
        let hour = match am_or_pm.as_deref() {
            Some("오후" | "pm") => part("hour")? % 12 + 12,
            Some(_) => part("hour")? % 12,
            None => part("hour").unwrap_or(0),
        };
        let year = found["year"].parse().ok()?;
        let minute = part("minute");
        let second = part("second").unwrap_or(0);
        let time = DateTime::new(year, part("month")?, part("day")?, hour, minute.unwrap_or(0), second, 0).ok()?;
        let precision = match minute {
            None => DAY,
            // A spreadsheet shows `:00` for seconds that it has dropped.
            Some(_) if second == 0 => MINUTE,
            Some(_) => SECOND,
        };
        Self::in_korea(time, precision)
    }

    fn in_korea(time: DateTime, precision: SignedDuration) -> Option<Self> {
        let start = TimeZone::fixed(KOREA).to_timestamp(time).ok()?;
        Some(Self { start, precision, has_zone: false })
    }

    /// Returns whether a spreadsheet could have saved `time` as this.
    pub fn could_be(&self, time: Timestamp) -> bool {
        self.moments().any(|moments| moments.contains(&time))
    }

    /// Returns the moments that a spreadsheet could have saved as this, as one range or two in order. It may drop the
    /// time zone, and round seconds up.
    pub fn moments(self) -> impl DoubleEndedIterator<Item = Range<Timestamp>> {
        let rounding = self.precision.min(SECOND) / 2;
        let shift_if_utc = (!self.has_zone).then_some(SignedDuration::from_secs(KOREA.seconds().into()));
        let shifted = move |duration| self.start.saturating_add(duration).unwrap_or(self.start);
        let shifts = [SignedDuration::ZERO].into_iter().chain(shift_if_utc);
        shifts.map(move |shift| shifted(shift - rounding)..shifted(shift + self.precision))
    }
}

/// Converts Excel's count of days since 1899. Only the years 1982 to 2119 are accepted, so that an ordinary number is
/// not mistaken for a date.
pub(super) fn date_from_serial(days: f64) -> Option<DateTime> {
    let seconds = (30_000.0..80_000.0).contains(&days).then(|| (days * 86_400.0).round() as i64)?;
    date(1899, 12, 30).at(0, 0, 0, 0).checked_add(SignedDuration::from_secs(seconds)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    #[test]
    fn a_time_is_recognised_in_each_form() {
        let time: Timestamp = "2027-01-02T05:30:07.6Z".parse().unwrap();
        for written in [
            "2027-01-02 05:30:07.600000+00:00",
            "2027-01-02T14:30:07+09:00",
            "2027-01-02 5:30",
            "2027-01-02 14:30:08",
            "2027. 1. 2. 오후 2:30:07",
            "2027-01-02 2:30 PM",
            "2027년 1월 2일 (토) 14시 30분",
            "2027/1/2",
            "20270102",
            "46389.604",
        ] {
            let read = WrittenTime::parse(written).unwrap_or_else(|| panic!("{written}"));
            assert!(read.could_be(time) && !read.could_be(time + SignedDuration::from_hours(30)), "{written}");
        }
        assert_eq!(WrittenTime::parse("2027-01-02 14:30").unwrap().start.to_string(), "2027-01-02T05:30:00Z");
        assert!(["01/02/2027", "2027-13-01", "1234", "어제"].iter().all(|text| WrittenTime::parse(text).is_none()));
    }

    #[test]
    fn a_damaged_time_is_refused_or_could_be_its_own_start() {
        for text in fuzz::damaged(&["2027. 1. 2. 오후 2:30:07", "2027-01-02T05:30:07Z", "46389.6"], 3000) {
            assert!(WrittenTime::parse(&text).is_none_or(|read| read.could_be(read.start)), "{text:?}");
        }
    }
}
