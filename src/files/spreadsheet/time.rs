//! Times as people type them and as spreadsheets write them again, often with no seconds and no time zone.

use std::sync::LazyLock;

use jiff::civil::{DateTime, date};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::text::pattern;

const KOREA: Offset = Offset::constant(9);

#[derive(Clone, Copy)]
pub struct WrittenTime {
    /// The earliest that it can mean. With no zone it is Korean time.
    pub start: Timestamp,
    /// A day, a minute, a second, or nothing.
    precision: SignedDuration,
    has_zone: bool,
}

impl WrittenTime {
    /// The year comes first, since `01/02/2027` can be either of two days.
    pub fn parse(text: &str) -> Option<Self> {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?xi) ^ (?<year>[0-9]{4}) \s*[-./년]?\s* (?<month>[0-9]{1,2}) \s*[-./월]?\s* (?<day>[0-9]{1,2}) \s*[.일]?
                \s* (\(.\)|.요일)? [\sT]* (?: (?<half>오전|오후|am|pm)? \s* (?<hour>[0-9]{1,2}) \s*[:시]\s* (?<minute>[0-9]{1,2}) \s*분?
                (?: [:\s]* (?<second>[0-9]{1,2}) (\.[0-9]+)? 초? )? \s* (?<suffix>am|pm)? )? $",
            )
        });
        let text = String::from_iter(text.nfkc());
        if let Ok(start) = text.parse::<Timestamp>() {
            let precision = SignedDuration::from_micros(if start.subsec_nanosecond() == 0 { 1_000_000 } else { 1000 });
            return Some(Self { start, precision, has_zone: true });
        } else if let Some(time) = text.parse().ok().and_then(of_serial) {
            return Self::in_korea(time, if text.contains('.') { 60 } else { 86_400 });
        }
        let found = TIME.captures(&text).filter(|_| text.len() >= 8)?;
        let part = |name: &str| found.name(name).and_then(|digits| digits.as_str().parse::<i8>().ok());
        let hour = match found.name("half").or(found.name("suffix")).map(|half| half.as_str().to_lowercase()).as_deref()
        {
            Some("오후" | "pm") => part("hour")? % 12 + 12,
            Some(_) => part("hour")? % 12,
            None => part("hour").unwrap_or(0),
        };
        let (minute, second) = (part("minute"), part("second"));
        let time = DateTime::new(
            found["year"].parse().ok()?,
            part("month")?,
            part("day")?,
            hour,
            minute.unwrap_or(0),
            second.unwrap_or(0),
            0,
        );
        let seconds = match (minute, second) {
            (None, _) => 86_400,
            // A spreadsheet shows `:00` for seconds that it has dropped.
            (_, None | Some(0)) => 60,
            _ => 1,
        };
        Self::in_korea(time.ok()?, seconds)
    }

    fn in_korea(time: DateTime, seconds: i64) -> Option<Self> {
        let start = TimeZone::fixed(KOREA).to_timestamp(time).ok()?;
        Some(Self { start, precision: SignedDuration::from_secs(seconds), has_zone: false })
    }

    /// Whether this is what is left of that time. Its zone may have been dropped, and its seconds rounded up.
    pub fn could_be(&self, time: Timestamp) -> bool {
        let rounding = self.precision.min(SignedDuration::from_secs(1)) / 2;
        let fits = |shift: i32| {
            (-rounding..self.precision)
                .contains(&(time.duration_since(self.start) - SignedDuration::from_secs(shift.into())))
        };
        fits(0) || (!self.has_zone && fits(KOREA.seconds()))
    }
}

/// Excel counts days from 1899. Only the years 1982 to 2119 are taken, so that a plain number is not.
pub(super) fn of_serial(days: f64) -> Option<DateTime> {
    let seconds = (30_000.0..80_000.0).contains(&days).then(|| (days * 86_400.0).round() as i64)?;
    date(1899, 12, 30).at(0, 0, 0, 0).checked_add(SignedDuration::from_secs(seconds)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_known_again_in_each_form() {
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
        for text in crate::text::fuzz::damaged(&["2027. 1. 2. 오후 2:30:07", "2027-01-02T05:30:07Z", "46389.6"], 3000)
        {
            assert!(WrittenTime::parse(&text).is_none_or(|read| read.could_be(read.start)), "{text:?}");
        }
    }
}
