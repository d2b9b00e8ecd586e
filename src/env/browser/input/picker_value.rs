//! Reads a date or a time as people write it, and gives it in the one form that the browser's field takes.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use regex::Regex;

use crate::text::{fold, pattern};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Returns the value for an `input` of this type, or `None` if the text is no such value. An empty text clears it.
pub fn picker_value(field_type: &str, text: &str) -> Option<String> {
    let text = text.trim().to_lowercase();
    if text.is_empty() {
        return Some(text);
    }
    match field_type {
        "date" => read_date(&text).map(|date| date.to_string()),
        "month" => read_month(&text).map(|date| date.strftime("%Y-%m").to_string()),
        "time" => read_time(&text).map(write_time),
        "datetime-local" => {
            let (date, time) = read_date_and_time(&text)?;
            Some(format!("{date}T{}", write_time(time)))
        }
        "week" => match numbers_in(&text)[..] {
            [year, week] if year.len() == 4 => Some(format!("{year}-W{week:0>2}")),
            _ => read_date(&text).map(|date| date.strftime("%G-W%V").to_string()),
        },
        "range" => Some(text.replace(',', "")),
        _ => Some(text),
    }
}

fn numbers_in(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).collect()
}

fn month_named_in(text: &str) -> Option<String> {
    MONTHS.iter().position(|name| text.contains(name)).map(|index| (index + 1).to_string())
}

/// If the year comes last, the month comes first, unless that number is too large for a month.
fn read_date(text: &str) -> Option<Date> {
    match (month_named_in(text), &numbers_in(text)[..]) {
        (Some(month), [year, day] | [day, year]) if year.len() == 4 => date_of(year, &month, day),
        (None, [digits]) if digits.len() == 8 => date_of(&digits[..4], &digits[4..6], &digits[6..])
            .or_else(|| date_of(&digits[4..], &digits[..2], &digits[2..4])),
        (None, [month, day, year]) if year.len() == 4 => {
            date_of(year, month, day).or_else(|| date_of(year, day, month))
        }
        (None, [year, month, day]) if year.len() == 4 => date_of(year, month, day),
        _ => None,
    }
}

fn read_month(text: &str) -> Option<Date> {
    match (month_named_in(text), &numbers_in(text)[..]) {
        (Some(month), [year]) if year.len() == 4 => date_of(year, &month, "1"),
        (None, [digits]) if digits.len() == 6 => date_of(&digits[..4], &digits[4..], "1"),
        (None, [year, month] | [month, year]) if year.len() == 4 => date_of(year, month, "1"),
        _ => read_date(text),
    }
}

fn date_of(year: &str, month: &str, day: &str) -> Option<Date> {
    Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()
}

fn read_time(text: &str) -> Option<Time> {
    let folded = fold(text).replace('.', "");
    let says = |words: &[&str]| words.iter().any(|word| folded.contains(word));
    let (hour, minute, second) = match numbers_in(text)[..] {
        [digits] if digits.len() == 3 || digits.len() == 4 => {
            let (hour, minute) = digits.split_at(digits.len() - 2);
            (hour, minute, "0")
        }
        // A bare number may be only one part of a time.
        [hour] if hour != text => (hour, if says(&["반"]) { "30" } else { "0" }, "0"),
        [hour, minute] => (hour, minute, "0"),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = match hour.parse().ok()? {
        12 if says(&["am", "오전", "새벽", "밤"]) => 0,
        hour @ 1..=11 if says(&["pm", "오후", "저녁"]) => hour + 12,
        hour @ 6..=11 if says(&["밤"]) => hour + 12,
        hour @ 1..=5 if says(&["낮"]) => hour + 12,
        hour => hour,
    };
    Time::new(hour, minute.parse().ok()?, second.parse().ok()?, 0).ok()
}

fn write_time(time: Time) -> String {
    time.strftime(if time.second() == 0 { "%H:%M" } else { "%H:%M:%S" }).to_string()
}

/// The date is the shortest start of the text that is one, and that ends with a number.
fn read_date_and_time(text: &str) -> Option<(Date, Time)> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9]{1,8}"));
    NUMBER.find_iter(text).take(3).find_map(|number| {
        let (date, time) = text.split_at(number.end());
        read_date(date).zip(read_time(time))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    const WRITTEN: [(&str, &str, &str); 9] = [
        ("date", "2027-03-01", "2027-03-01; 2027.3.1; 2027. 03. 01.; 2027년 3월 1일 (월); 20270301; 2027/3/1"),
        ("date", "2027-03-01", "03/01/2027; March 1st, 2027; 1 Mar 2027; 03012027"),
        ("date", "2027-03-25", "25/03/2027"),
        ("time", "14:30", "14:30; 1430; 2:30 PM; 2:30 p.m.; 오후 2시 30분; 오후 02:30; 14시 반; 오후 14:30; 낮 2시 반"),
        ("time", "00:05", "0:05; 12:05 AM; 오전 12시 5분; 밤 12시 5분"),
        ("time", "09:00", "9:00; 900; 9시; 9am; 09:00:00"),
        (
            "datetime-local",
            "2027-03-01T14:30",
            "2027-03-01T14:30; 2027년 3월 1일 오후 2시 30분; 3/1/2027 2:30 PM; 202703011430",
        ),
        ("month", "2027-03", "2027-03; 2027년 3월; 202703; March 2027; 3/2027; 2027-03-15"),
        ("week", "2027-W09", "2027-W09; 2027년 9주; 2027-03-01"),
    ];

    #[test]
    fn dates_and_times_are_read_as_people_write_them() {
        for (field_type, value, texts) in WRITTEN {
            for text in texts.split("; ") {
                assert_eq!(picker_value(field_type, text).as_deref(), Some(value), "{text}");
            }
        }
    }

    #[test]
    fn what_is_no_date_or_could_be_several_is_refused() {
        for text in ["2027-02-30", "3월 1일", "27.3.1", "2027", "내일"] {
            assert_eq!(picker_value("date", text), None, "{text}");
        }
        assert_eq!(["25:00", "9", "정오쯤"].map(|text| picker_value("time", text)), [None, None, None]);
    }

    #[test]
    fn a_damaged_text_is_refused_or_gives_a_value_that_reads_back_the_same() {
        for (field_type, _, texts) in WRITTEN {
            for text in fuzz::damaged(&Vec::from_iter(texts.split("; ")), 300) {
                if let Some(value) = picker_value(field_type, &text) {
                    assert_eq!(picker_value(field_type, &value).as_ref(), Some(&value), "{text}");
                }
            }
        }
    }
}
