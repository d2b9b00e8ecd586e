//! Reads from a listener's source code which elements it is for. It runs no code, and knows no page.
//!
//! A listener on a container or on the document usually tests the event's target, as in `event.target.closest('li')`.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// A longer listener is a library's dispatcher, whose selectors are not the page's.
const MAX_SOURCE_BYTES: usize = 6000;

/// Each test of a target, with the text before and after its one capture that makes a selector of it.
static TARGET_TESTS: LazyLock<[(Regex, &str, &str); 7]> = LazyLock::new(|| {
    [
        (pattern(r#"\.(?:closest|matches)\(\s*(?:'([^']+)'|"([^"]+)"|`([^`$]+)`)"#), "", ""),
        (pattern(r#"\.(?:classList\.contains\(|className\s*={2,3})\s*['"`]([\w-]+)"#), ".", ""),
        (pattern(r#"\.(?:tagName|nodeName|localName)(?:\.\w+\(\))?\s*[=!]==?\s*['"`](\w+)"#), "", ""),
        (pattern(r#"target\.id\s*[=!]==?\s*['"`]([\w-]+)"#), "#", ""),
        (pattern(r#"\.(?:get|has)Attribute\(\s*['"`](data-[\w-]+)"#), "[", "]"),
        (pattern(r"target\??\.dataset\??\.([a-z]+)\b"), "[data-", "]"),
        (pattern(r#"target\)\.(?:is|closest)\(\s*['"]([^'"]+)"#), "", ""),
    ]
});

/// Returns selectors for the elements that the listener looks for. They may not be valid.
pub fn selectors_in(source: &str) -> impl Iterator<Item = String> {
    let tests_target = source.len() <= MAX_SOURCE_BYTES && source.contains("target");
    TARGET_TESTS.iter().filter(move |_| tests_target).flat_map(move |(test, before, after)| {
        let names = test.captures_iter(source).filter_map(|found| found.iter().skip(1).flatten().next());
        names.map(move |name| format!("{before}{}{after}", name.as_str()))
    })
}

/// Returns whether this is the one function through which jQuery calls all its listeners.
pub fn is_jquery(source: &str) -> bool {
    source.contains(".event.dispatch") || source.contains(".event.handle")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    const LISTENERS: [(&str, &str); 6] = [
        (r#"e => { const row = e.target.closest('tr[data-id="1"], li'); }"#, r#"tr[data-id="1"], li"#),
        ("function (e) { if (e.target.classList.contains('day')) pick(e.target) }", ".day"),
        ("({target}) => target.tagName.toLowerCase() !== 'span' || go()", "span"),
        ("e => e.target.id == \"more\" && load()", "#more"),
        ("e => open(e.target.getAttribute('data-post-id'))", "[data-post-id]"),
        ("e => open(e.target.dataset.seat)", "[data-seat]"),
    ];

    #[test]
    fn the_usual_tests_of_a_target_give_its_selector() {
        for (source, selector) in LISTENERS {
            assert_eq!(Vec::from_iter(selectors_in(source)), [selector]);
        }
        assert_eq!(selectors_in("function () { this.closest('li').remove() }").count(), 0);
    }

    #[test]
    fn a_damaged_source_gives_no_empty_selector() {
        let sources = fuzz::damaged(&LISTENERS.map(|(source, _)| source), 2000);
        let selectors: Vec<_> = sources.iter().flat_map(|source| selectors_in(source)).collect();
        assert!(!selectors.is_empty() && selectors.iter().all(|selector| !selector.is_empty()));
    }
}
