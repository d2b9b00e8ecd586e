//! Reads which option a reply chooses. It never guesses: a reply that could mean two options, or none, has no letter.

mod cues;
mod mention;
mod strength;

use cues::{RETRACTION, REVISION};
use mention::Mention;
use strength::{MentionContext, Strength};

/// Only this many characters are read at each end of a long reply.
const MAX_CHARS: usize = 4000;

/// Returns the letter of the option at this index.
pub fn for_index(index: usize) -> char {
    char::from(b'A' + index.min(25) as u8)
}

/// Returns the letter of the option that the reply chooses. The strongest mention decides. After words such as
/// "다시 보니", only the rest of the reply counts.
pub fn chosen(reply: &str, options: &[String]) -> Option<char> {
    let text = mention::without_markup(&without_middle(reply));
    let mentions = mention::find_all(&text, options);
    let mut candidates = Vec::new();
    for mention in &mentions {
        if let Some(strength) = MentionContext::of(&text, mention, &mentions).strength() {
            candidates.push(OptionCandidate { mention, strength });
        }
    }
    let revised_at = last_revision(&text, &candidates);
    candidates.retain(|candidate| candidate.mention.span.start >= revised_at);

    let best = candidates.iter().max_by_key(|candidate| candidate.strength)?;
    let is_contested = candidates.iter().any(|other| best.is_contested_by(other));
    let is_retracted =
        mentions.iter().any(|other| other.span.start >= revised_at && best.is_retracted_by(other, &text));
    if is_contested || is_retracted { None } else { best.mention.option.map(for_index) }
}

/// A mention that may be the reply's choice.
struct OptionCandidate<'a> {
    mention: &'a Mention,
    strength: Strength,
}

impl OptionCandidate<'_> {
    fn is_contested_by(&self, other: &Self) -> bool {
        let is_later_conclusion = other.strength >= Strength::Conclusion && self.is_before(other.mention);
        other.mention.option != self.mention.option && (other.strength == self.strength || is_later_conclusion)
    }

    fn is_retracted_by(&self, other: &Mention, text: &str) -> bool {
        if other.option == self.mention.option {
            RETRACTION.is_match(&text[other.span.end..])
        } else {
            self.is_before(other) && REVISION.is_match(&text[self.mention.span.end..other.span.start])
        }
    }

    fn is_before(&self, other: &Mention) -> bool {
        self.mention.span.start < other.span.start
    }
}

/// Returns the offset at which the reply last changes its mind before a firm choice, or 0 if it never does.
fn last_revision(text: &str, candidates: &[OptionCandidate]) -> usize {
    let last_firm = candidates.iter().rfind(|candidate| candidate.strength >= Strength::Sentence);
    let end = last_firm.map_or(0, |candidate| candidate.mention.span.start);
    REVISION.find_iter(&text[..end]).last().map_or(0, |cue| cue.start())
}

/// Replaces the middle of a long reply with an ellipsis.
fn without_middle(reply: &str) -> String {
    let count = reply.chars().count();
    let kept = reply.chars().enumerate().filter_map(|(nth, c)| match nth {
        _ if nth < MAX_CHARS || count - nth <= MAX_CHARS => Some(c),
        MAX_CHARS => Some('…'),
        _ => None,
    });
    kept.collect()
}

#[cfg(test)]
mod tests;
