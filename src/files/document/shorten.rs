//! Cuts text to a limit. Short texts stay whole, so one long sheet or file hides no other.

use super::content::Piece;
use crate::files::limit::MAX_DOCUMENT_CHARS;
use crate::text::even_share;

const CUT_NOTE: &str = "\n\n[The rest of this file is left out, because it is too long.]";
/// The files of a zip share the limit of text, but each gets at least this much.
const MIN_ENTRY_CHARS: usize = 20_000;

pub fn shorten(pieces: &mut [Piece], max_chars: usize) {
    let max_each = even_share(pieces.iter().map(length).collect(), max_chars);
    for piece in pieces {
        let Piece::Text(text) = piece else { continue };
        if text.len() > max_each
            && let Some((end, _)) = without_note(text).char_indices().nth(max_each)
        {
            // Half a line could be half a number.
            text.truncate(text[..end].rfind('\n').unwrap_or(end));
            text.push_str(CUT_NOTE);
            text.shrink_to_fit();
        }
    }
}

/// Cuts the files of a zip. It may be called again when more files have been added.
pub fn shorten_files(files: &mut [Vec<Piece>]) {
    let lengths = files.iter().map(|pieces| pieces.iter().map(length).sum()).collect();
    let max_each = even_share(lengths, MAX_DOCUMENT_CHARS).max(MIN_ENTRY_CHARS);
    for pieces in files {
        shorten(pieces, max_each);
    }
}

fn length(piece: &Piece) -> usize {
    if let Piece::Text(text) = piece { without_note(text).chars().count() } else { 0 }
}

fn without_note(text: &str) -> &str {
    text.strip_suffix(CUT_NOTE).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_cut_only_if_the_files_together_are_too_long() {
        let file = |lines| vec![Piece::Text("123456789\n".repeat(lines))];
        let mut files = vec![file(1); 49];
        files.push(file(3000));
        shorten_files(&mut files);
        assert_eq!(files[49], file(3000));
        for _ in 0..2 {
            files.push(file(100_000));
            shorten_files(&mut files);
        }
        assert_eq!(files[49], file(3000));
        assert!(files[50][0].text().unwrap().ends_with(&format!("123456789{CUT_NOTE}")));
        assert!((990_000..=MAX_DOCUMENT_CHARS).contains(&files.iter().flatten().map(length).sum()));
    }
}
