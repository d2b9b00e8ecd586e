//! Reads the searches that a reply asks for in search-only mode.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::TOOL_NAME;
use crate::agent::dialect::conclusion::sections;
use crate::domain::chat::{ChatReply, ToolCall};
use crate::text::json_objects::objects_with;
use crate::text::pattern;
use crate::text::reasoning::without_reasoning;

/// Returns a reply's calls and its text. A server may leave a call in the text. That call is then returned, with an
/// empty text.
pub fn split(reply: &ChatReply) -> (Vec<ToolCall>, &str) {
    match query_in_text(without_reasoning(&reply.text)).filter(|_| reply.calls.is_empty()) {
        Some(query) => (
            vec![ToolCall { name: TOOL_NAME.to_owned(), arguments: json!({"query": query}), ..ToolCall::default() }],
            "",
        ),
        None => (reply.calls.clone(), &reply.text),
    }
}

/// Returns the query of the first call that is written in a format that open models are trained on. A reply that has
/// an answer has no query.
fn query_in_text(text: &str) -> Option<String> {
    static TAGGED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?s)(?:query\s*</arg_key>\s*<arg_value>|parameter(?:\s+name\s*)?=\s*["']?query["']?[^>]*>)(.*?)</"#)
    });
    static AS_CODE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?s)search_web\s*\(\s*(?:query\s*=\s*)?["'](.+?)["']\s*\)"#));
    if !text.contains(TOOL_NAME) || sections(text, "answer").next().is_some() {
        return None;
    }
    let as_json = || objects_with("query", text).first()?["query"].as_str().map(str::to_owned);
    let matched = || Some(TAGGED.captures(text).or_else(|| AS_CODE.captures(text))?[1].trim().to_owned());
    as_json().or_else(matched)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_was_left_in_the_text_is_still_found() {
        for text in [
            r#"<tool_call>{"name": "search_web", "arguments": {"query": "속초 절"}}</tool_call>"#,
            r#"<function=search_web>{"query": "속초 절"}</function>"#,
            "<tool_call>search_web<arg_key>query</arg_key><arg_value>속초 절</arg_value></tool_call>",
            "<function=search_web>\n<parameter=query>\n속초 절\n</parameter></function>",
            concat!(
                r#"<｜DSML｜invoke name="search_web">"#,
                r#"<｜DSML｜parameter name="query" string="true">속초 절</｜DSML｜parameter>"#
            ),
            "먼저 search_web('속초 절') 하겠습니다",
        ] {
            assert_eq!(query_in_text(text).as_deref(), Some("속초 절"), "{text}");
        }
        assert_eq!(query_in_text("Explanation: search_web(\"절\")로 찾았다.\nExact Answer: 낙산사"), None);
        assert_eq!(query_in_text(r#"{"query": "절"}"#), None);
    }
}
