//! Splits what `read` has to give into parts that each fit in one step. It does not know where the content came from.

use crate::files::document::{PictureSource, Piece, continue_table};

/// One part of a long text has this many characters, which is about 5,000 tokens of Korean.
const PART_CHARS: usize = 6000;
/// The list of contents names this many titles.
const MAX_TITLES: usize = 60;

#[derive(Debug, Default)]
pub struct Part {
    pub text: String,
    /// A part has at most one picture, which follows its text.
    pub picture: Option<PictureSource>,
}

/// Returns at least one part. If titles fall in later parts, the first part ends with a list of them.
pub fn to_parts(pieces: &[Piece]) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut contents = Vec::new();
    for group in pieces.split_inclusive(|piece| matches!(piece, Piece::Picture(_))) {
        let mut text = String::new();
        let mut titles = Vec::new();
        let mut picture = None;
        for piece in group {
            match piece {
                Piece::Title(title) => {
                    titles.push((text.len(), title));
                    text += &format!("# {title}\n\n");
                }
                Piece::Text(more) => text += &format!("{more}\n\n"),
                Piece::Picture(source) => picture = Some(source.clone()),
            }
        }
        let mut start = 0;
        let mut chunks = paginate(text.trim_end()).into_iter().peekable();
        while let Some(chunk) = chunks.next() {
            let here = titles.iter().filter(|(offset, _)| (start..start + chunk.len()).contains(offset));
            contents.extend(here.map(|(_, title)| (parts.len() + 1, *title)));
            // A model no longer sees the previous part.
            let continued = continue_table(&text[..start], chunk);
            start += chunk.len();
            let text = continued.trim_start_matches('\n').to_owned();
            parts.push(Part { text, picture: picture.take_if(|_| chunks.peek().is_none()) });
        }
    }
    if parts.is_empty() {
        parts.push(Part::default());
    }
    if contents.iter().any(|(number, _)| *number > 1) {
        let lines = contents.iter().take(MAX_TITLES).map(|(number, title)| format!("\n- part {number}: {title}"));
        parts[0].text += &format!("\n\nContents:{}", String::from_iter(lines));
        if let Some((number, _)) = contents.get(MAX_TITLES) {
            parts[0].text += &format!("\n- from part {number} on: {} more titles", contents.len() - MAX_TITLES);
        }
    }
    parts
}

/// Splits a text at line ends where it can. An empty text has one part.
fn paginate(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while let Some((limit, _)) = text.char_indices().nth(PART_CHARS) {
        let end = text[..limit].rfind('\n').filter(|end| *end > limit / 2).unwrap_or(limit);
        let (part, rest) = text.split_at(end);
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_hold_all_the_text_and_cut_no_character() {
        for text in [format!("a{}", "가".repeat(20_000)), "한 줄입니다\n".repeat(3000), String::new()] {
            let parts = paginate(&text);
            assert_eq!(parts.concat(), text);
            assert!(!parts.is_empty() && parts.iter().all(|part| part.chars().count() <= PART_CHARS));
        }
    }

    #[test]
    fn a_long_table_keeps_its_header_and_the_first_part_says_where_the_rest_is() {
        let header = "| 역 | 요금 |\n| --- | --- |\n";
        let picture = PictureSource { file: "scan".into(), page: None, strip: 0 };
        let parts = to_parts(&[
            Piece::Text(format!("{header}{}", "| 서울 | 500 |\n".repeat(1000))),
            Piece::Picture(picture.clone()),
            Piece::Title("끝".to_owned()),
        ]);
        assert!(parts[..3].iter().all(|part| part.text.starts_with(header)));
        assert_eq!(parts.iter().map(|part| part.text.matches("| 서울 | 500 |").count()).sum::<usize>(), 1000);
        assert!(parts[0].text.ends_with("Contents:\n- part 4: 끝"));
        assert_eq!(Vec::from_iter(parts.into_iter().map(|part| part.picture)), [None, None, Some(picture), None]);
    }

    #[test]
    fn the_contents_say_how_many_titles_they_leave_out() {
        let parts = to_parts(&vec![Piece::Title("가".repeat(95)); 70]);
        assert!(parts[0].text.ends_with("\n- from part 2 on: 10 more titles"));
    }
}
