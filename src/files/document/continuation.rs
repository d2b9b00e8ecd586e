//! Gives the later rows of a Markdown table what they need to be read without the earlier ones.

use super::table::AS_ABOVE;
use crate::text::truncate;

/// No more than this is repeated of a header or of a merged cell.
const MAX_REPEATED_CHARS: usize = 1000;

/// Returns `rest`, which follows `before`. If it goes on with a table, it gets the table's header, and its first row
/// gets the texts that it refers to.
pub fn continue_table(before: &str, rest: &str) -> String {
    if !rest.starts_with("\n|") {
        return rest.to_owned();
    }
    let mut earlier: Vec<_> = before.rsplit('\n').take_while(|line| line.starts_with('|')).collect();
    earlier.reverse();
    let next = rest[1..].split('\n').next().unwrap_or_default();
    if earlier.len() == 1 && is_rule(next) {
        return format!("{}{rest}", header(&earlier));
    }
    if !earlier.get(1).is_some_and(|line| is_rule(line)) {
        return rest.to_owned();
    }
    format!("{}\n{}{}", header(&earlier), with_texts_from_above(next, &earlier), &rest[1 + next.len()..])
}

/// Returns the first row, the rule, and each further row that names the columns under a merged name.
fn header(rows: &[&str]) -> String {
    let mut names = rows[0];
    let mut count = rows.len().min(2);
    while let Some(row) = rows.get(count).filter(|row| divides_columns(&cells(names), &cells(row))) {
        names = row;
        count += 1;
    }
    let header = rows[..count].join("\n");
    let name_chars = header.chars().count() - rows.get(1).map_or(0, |rule| rule.chars().count());
    if name_chars <= MAX_REPEATED_CHARS { header } else { String::new() }
}

/// A row of data must not be repeated. It is told by a value under a name that has only one column.
fn divides_columns(names: &[&str], below: &[&str]) -> bool {
    let joins_previous =
        |index: usize| index > 0 && names.get(index).is_some_and(|name| name.is_empty() || *name == names[index - 1]);
    let (grouped, single): (Vec<_>, Vec<_>) =
        (0..names.len().min(below.len())).partition(|index| joins_previous(*index) || joins_previous(index + 1));
    if single.is_empty() {
        return below.iter().all(|cell| cell.starts_with(char::is_alphabetic)) && names != below;
    }
    let is_divided = grouped.windows(2).any(|pair| below[pair[0]] != below[pair[1]]);
    is_divided && single.into_iter().all(|index| below[index].is_empty() || below[index] == names[index])
}

fn with_texts_from_above(row: &str, earlier: &[&str]) -> String {
    if !row.contains(AS_ABOVE) || !row.ends_with(" |") {
        return row.to_owned();
    }
    let text_above = |column: usize| {
        earlier.iter().rev().find_map(|row| cells(row).get(column).copied().filter(|text| *text != AS_ABOVE))
    };
    let written_out = |(column, text): (usize, &str)| match text {
        AS_ABOVE => truncate(text_above(column).unwrap_or(text), MAX_REPEATED_CHARS),
        _ => text.to_owned(),
    };
    format!("| {} |", Vec::from_iter(cells(row).into_iter().enumerate().map(written_out)).join(" | "))
}

fn is_rule(line: &str) -> bool {
    line.starts_with("| --- |")
}

fn cells(row: &str) -> Vec<&str> {
    let inner = row.strip_prefix("| ").and_then(|row| row.strip_suffix(" |"));
    inner.unwrap_or(row).split(" | ").collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    const RULE: &str = "| --- | --- | --- |";

    #[test]
    fn every_row_of_the_header_is_repeated_and_no_row_of_data() {
        for header in [
            format!("| 지역 | 2025 | 2025 |\n{RULE}\n| 지역 | 남 | 여 |"),
            format!("| 지역 | 인구 |  |\n{RULE}\n|  | 2024 | 2025 |"),
            format!("| 구분 | 구분 | 금액 |\n{RULE}"),
        ] {
            let continued = continue_table(&format!("글\n\n{header}\n| 가 | 1 | 2 |"), "\n| 나 | 3 | 4 |\n\n끝");
            assert_eq!(continued, format!("{header}\n| 나 | 3 | 4 |\n\n끝"));
        }
    }

    #[test]
    fn a_long_merged_cell_is_written_again() {
        let header = format!("| 번호 | 조건 | 금액 |\n{RULE}");
        let before = format!("{header}\n| 1 | 청년 | 5 |\n| 2 | (as above) | 6 |");
        let rest = "\n| 3 | (as above) | 7 |\n| 4 | (as above) | 8 |";
        assert_eq!(continue_table(&before, rest), format!("{header}\n| 3 | 청년 | 7 |\n| 4 | (as above) | 8 |"));
        for damaged in fuzz::damaged(&[&before], 500) {
            assert!(continue_table(&damaged, rest).ends_with("| 7 |\n| 4 | (as above) | 8 |"), "{damaged}");
        }
    }
}
