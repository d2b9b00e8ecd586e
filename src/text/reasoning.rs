//! Separates a model's reasoning from its answer, where a server leaves both in one text.

/// The tags that open and close reasoning. A chat template may have written the opening tag itself, so a reply can
/// have only the closing one.
const TAGS: [(&str, &str); 20] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("<reason>", "</reason>"),
    // EXAONE Deep.
    ("<thought>", "</thought>"),
    // HyperCLOVA X, with its special tokens and without them.
    ("assistant/think\n", "<|im_start|>assistant\n"),
    ("assistant/think\n", "\nassistant\n"),
    // Solar.
    ("<|think|>", "<|begin|>assistant<|content|>"),
    ("<|think:start|>", "<|think:end|>"),
    // gpt-oss, with its special tokens and without them.
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    ("assistantanalysis", "assistantfinal"),
    // Gemma, Mistral, Kimi, Seed, Command, MiniMax, LongCat and OpenThinker.
    ("<|channel>thought", "<channel|>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<mm:think>", "</mm:think>"),
    ("<longcat_think>", "</longcat_think>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    // Granite.
    ("Here is my thought process:", "Here is my response:"),
];

/// Returns the text without its reasoning, because the reasoning may try out answers that the model then rejects.
pub fn without_reasoning(text: &str) -> &str {
    let before_opening = |text| before_any(text, TAGS.map(|(opening, _)| opening));
    let Some(end) = TAGS.iter().filter_map(|(_, closing)| Some(text.rfind(closing)? + closing.len())).max() else {
        return before_opening(text);
    };
    let after = before_opening(&text[end..]);
    let before = before_opening(text);
    // Some models give the answer first, and their reasons after it.
    let answer_came_first = after.trim().is_empty() && before.len() < end;
    if answer_came_first { without_reasoning(before) } else { after }
}

/// Returns the reasoning at the start of a text, if a closing tag ends it.
pub fn leading_reasoning(text: &str) -> Option<&str> {
    let reasoning = before_any(text, TAGS.map(|(_, closing)| closing));
    let without_tag = TAGS.iter().find_map(|(opening, _)| reasoning.trim_start().strip_prefix(opening));
    (reasoning.len() < text.len()).then(|| without_tag.unwrap_or(reasoning).trim())
}

/// Puts a space into each tag in a page's text. A model that quotes the page then cannot seem to open or close its
/// reasoning.
pub fn with_tags_broken(text: &str) -> String {
    let mut text = text.to_owned();
    for tag in TAGS.into_iter().flat_map(<[&str; 2]>::from) {
        let (start, end) = tag.split_at(tag.floor_char_boundary(tag.len() / 2));
        text = text.replace(tag, &format!("{start} {end}"));
    }
    text
}

/// Returns the text before the first of these tags, or all of it if there is none.
fn before_any(text: &str, tags: impl IntoIterator<Item = &'static str>) -> &str {
    let first_tag = tags.into_iter().filter_map(|tag| text.find(tag)).min();
    &text[..first_tag.unwrap_or(text.len())]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    #[test]
    fn reasoning_is_never_the_answer() {
        for (opening, closing) in TAGS {
            assert_eq!(without_reasoning(&format!("{opening}A일까{closing}B")), "B", "{opening}");
            assert_eq!(without_reasoning(&format!("A일까{closing}B")), "B", "{opening}");
            assert_eq!(without_reasoning(&format!("B{opening}A일까{closing}\n")), "B", "{opening}");
            assert_eq!(without_reasoning(&format!("{opening}정답은 A")), "", "{opening}");
            assert_eq!(without_reasoning(&format!("정답은 A{closing}")), "", "{opening}");
            assert_eq!(leading_reasoning(&format!("{opening} A일까 {closing}B")), Some("A일까"));
            let quoted = with_tags_broken(&format!("{opening}가{closing}나"));
            assert_eq!(without_reasoning(&quoted), quoted);
        }
        assert_eq!(without_reasoning("A일까</think>B<think>아니면 C</think>"), "B");
    }

    #[test]
    fn an_answer_is_always_a_part_of_its_reply() {
        for text in fuzz::damaged(&["<think>가</think>나<thought>다</thought>◁think▷라"], 3000) {
            let answer = without_reasoning(&text);
            assert!(text.contains(answer) && !answer.contains("<think>") && !answer.contains("</think>"), "{text:?}");
        }
    }
}
