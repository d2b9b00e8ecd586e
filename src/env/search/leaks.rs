//! Recognises copies of the benchmark, which would give an agent the answer. It keeps no state, and
//! each function returns a description of the rule that matched.

use crate::domain::observation::SearchResult;
use crate::text;

const BENCHMARK_NAME: &str = "browsecomp";
// These three lists are K-BrowseComp's own. They also catch innocent results, but they are kept as they are so that
// scores can be compared.
const TITLE_WORDS: [&str; 3] = [BENCHMARK_NAME, "benchmark", "huggingface"];
const SNIPPET_WORDS: [&str; 2] = [BENCHMARK_NAME, "ai agent"];
const ADDRESS_WORDS: [&str; 4] = [BENCHMARK_NAME, "linkedin", "/x.com", "huggingface"];
/// The arXiv id of the benchmark's paper, which quotes questions. It is refused by address, because a PDF's text cannot
/// be screened before its screenshot is taken.
const PAPER_ID: &str = "2606.02404";
/// A shorter question may appear word for word on an innocent page.
const MIN_QUESTION_LETTERS: usize = 30;

pub struct LeakFilter {
    /// The question's letters and digits. It is absent if the question is too short to be distinctive.
    question: Option<String>,
}

impl LeakFilter {
    pub fn of(question: &str) -> Self {
        let question = letters(question);
        let is_distinctive = question.chars().count() >= MIN_QUESTION_LETTERS;
        Self { question: is_distinctive.then_some(question) }
    }

    pub fn in_result(&self, result: &SearchResult) -> Option<String> {
        let SearchResult { title, url, snippet } = &result.without_markup();
        find_word("title", title, &TITLE_WORDS)
            .or_else(|| find_word("snippet", snippet, &SNIPPET_WORDS))
            .or_else(|| find_word("address", url, &ADDRESS_WORDS))
            .or_else(|| find_word("address", url, &[PAPER_ID]))
            .or_else(|| self.find_question(&format!("{title} {snippet}")))
    }

    /// Only the benchmark's name and its paper count in the address's query, because innocent addresses carry fields
    /// such as `utm_source=linkedin`.
    pub fn in_address(&self, url: &str) -> Option<String> {
        let without_query = text::percent_decode(url.split(['?', '#']).next().unwrap_or(url));
        find_word("address", &text::percent_decode(url), &[BENCHMARK_NAME, PAPER_ID])
            .or_else(|| find_word("address", &without_query, &ADDRESS_WORDS))
    }

    /// Words such as "benchmark" and "AI agent" do not count here, because whole pages contain them too often.
    pub fn in_page(&self, url: &str, text: &str) -> Option<String> {
        // A search page repeats its query, so the question does not count if it is in the address too.
        let is_echo = || self.find_question(&text::decode_form_field(url)).is_some();
        find_word("text", text, &[BENCHMARK_NAME]).or_else(|| self.find_question(text).filter(|_| !is_echo()))
    }

    fn find_question(&self, text: &str) -> Option<String> {
        letters(text).contains(self.question.as_ref()?).then(|| "it quotes the whole question".to_owned())
    }
}

fn find_word(field: &str, text: &str, words: &[&str]) -> Option<String> {
    let text = text.to_lowercase();
    words.iter().find(|word| text.contains(**word)).map(|word| format!("its {field} has {word:?}"))
}

/// Keeps only the letters and digits, which stay the same in a table, a web page and a line of JSON.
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
    fn a_page_is_refused_by_its_address() {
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
