//! Recognises copies of the benchmark, which would give an agent the answer. Each function gives the rule that was met.

use crate::domain::observation::SearchResult;
use crate::text;

const NAME: &str = "browsecomp";
// These three are K-BrowseComp's own. They also catch innocent results, and are kept as they are so that scores compare.
const IN_TITLE: [&str; 3] = [NAME, "benchmark", "huggingface"];
const IN_SNIPPET: [&str; 2] = [NAME, "ai agent"];
const IN_ADDRESS: [&str; 4] = [NAME, "linkedin", "/x.com", "huggingface"];
/// The paper quotes questions, and a PDF's text cannot be screened before its picture is taken.
const PAPER: &str = "2606.02404";
/// A shorter question may stand word for word on an honest page.
const DISTINCTIVE_LETTERS: usize = 30;

pub struct LeakFilter {
    question: Option<String>,
}

impl LeakFilter {
    pub fn of(question: &str) -> Self {
        Self { question: Some(letters(question)).filter(|letters| letters.chars().count() >= DISTINCTIVE_LETTERS) }
    }

    pub fn in_result(&self, result: &SearchResult) -> Option<String> {
        let SearchResult { title, url, snippet } = &result.without_markup();
        has("title", title, &IN_TITLE)
            .or_else(|| has("snippet", snippet, &IN_SNIPPET))
            .or_else(|| has("address", url, &IN_ADDRESS))
            .or_else(|| has("address", url, &[PAPER]))
            .or_else(|| self.quoted_in(&format!("{title} {snippet}")))
    }

    /// The query is left out of the other rules, since honest addresses carry `utm_source=linkedin` and the like.
    pub fn in_address(&self, url: &str) -> Option<String> {
        let place = text::unescape(url.split(['?', '#']).next().unwrap_or(url));
        has("address", &text::unescape(url), &[NAME, PAPER]).or_else(|| has("address", &place, &IN_ADDRESS))
    }

    /// A whole page says "benchmark" or "AI agent" too often for those words to count.
    pub fn in_page(&self, url: &str, text: &str) -> Option<String> {
        // A search page repeats what it was asked.
        let is_echo = || self.quoted_in(&text::unescape_field(url)).is_some();
        has("text", text, &[NAME]).or_else(|| self.quoted_in(text).filter(|_| !is_echo()))
    }

    fn quoted_in(&self, text: &str) -> Option<String> {
        letters(text).contains(self.question.as_ref()?).then(|| "it quotes the whole question".to_owned())
    }
}

fn has(part: &str, text: &str, words: &[&str]) -> Option<String> {
    let text = text.to_lowercase();
    words.iter().find(|word| text.contains(**word)).map(|word| format!("its {part} has {word:?}"))
}

/// What stays the same in a table, a web page and a line of JSON.
fn letters(text: &str) -> String {
    text::fold(&text.replace("\\n", "")).replace(|c: char| !c.is_alphanumeric(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUESTION: &str =
        "다음 조건을 모두 만족하는 절은?\n- 바다가 보이는 언덕에 있다.\n- 큰불을 겪은 뒤 다시 지었다.";

    fn is_withheld(title: &str, url: &str, snippet: &str) -> bool {
        let result = SearchResult { title: title.into(), url: url.into(), snippet: snippet.into() };
        LeakFilter::of(QUESTION).in_result(&result).is_some()
    }

    #[test]
    fn each_word_counts_only_in_its_own_field() {
        assert!(is_withheld("LLM Benchmark", "", "") && !is_withheld("", "https://a.kr/benchmark", "benchmark"));
        assert!(is_withheld("", "", "an AI Agent") && !is_withheld("AI agent", "", ""));
        assert!(is_withheld("", "https://X.com/a", "") && !is_withheld("", "https://netflix.com/a", "/x.com"));
        assert!(is_withheld("", "https://kr.linkedin.com", "") && !is_withheld("LinkedIn", "", "huggingface"));
    }

    #[test]
    fn a_copy_under_another_name_is_known_by_its_question() {
        let leaks = LeakFilter::of(QUESTION);
        let line = serde_json::json!({"problem": QUESTION, "answer": "절"}).to_string();
        assert!(is_withheld(QUESTION, "", "정답: 절") && is_withheld("", "https://arxiv.org/html/2606.02404v1", ""));
        assert!(is_withheld("", "", &line) && leaks.in_page("https://a.kr/", &QUESTION.replace('-', "•")).is_some());
        assert!(leaks.in_page("https://a.kr/", "바다가 보이는 언덕에 있다. AI agent benchmark").is_none());
        let asked = url::Url::parse_with_params("https://a.kr/find", [("q", QUESTION)]).unwrap();
        assert!(leaks.in_page(asked.as_str(), QUESTION).is_none());
        assert!(LeakFilter::of("수도는?").in_page("https://a.kr/", "수도는?").is_none());
    }

    #[test]
    fn a_page_is_refused_by_where_it_is() {
        let is_refused = |url| LeakFilter::of("").in_address(url).is_some();
        assert!(is_refused("https://huggingface.co/a") && is_refused("https://a.kr/?q=K-Browse%43omp"));
        assert!(is_refused("https://arxiv.org/pdf/2606.02404v2") && !is_refused("https://a.kr/?utm_source=linkedin"));
    }

    #[test]
    fn a_providers_markup_hides_no_leak() {
        let marked = QUESTION.replace("바다", "<strong>바다</strong>").replace('-', "&#x2d;");
        assert!(is_withheld("", "", &marked) && is_withheld("", "", "an <strong>AI</strong> agent"));
    }
}
