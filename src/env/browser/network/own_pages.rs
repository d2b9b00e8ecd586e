//! Holds the harness's own pages, such as search results. The interceptor serves them, so they need no server.

use std::collections::HashMap;

use parking_lot::Mutex;

const WITHDRAWN_URL: &str = "http://withdrawn.test/";
const WITHDRAWN_HTML: &str =
    "<!doctype html><link rel=icon href=data:,><title>표시할 수 없음</title><p>이 페이지는 표시할 수 없습니다.";

#[derive(Default)]
pub struct OwnPages {
    html_by_url: Mutex<HashMap<String, String>>,
}

impl OwnPages {
    pub fn add(&self, url: &str, html: String) {
        self.html_by_url.lock().insert(url.to_owned(), html);
    }

    /// Adds the page that stands in for one that the agent may not see, and returns its address.
    pub fn add_withdrawn_page(&self) -> &'static str {
        self.add(WITHDRAWN_URL, WITHDRAWN_HTML.to_owned());
        WITHDRAWN_URL
    }

    pub fn html(&self, url: &str) -> Option<String> {
        self.html_by_url.lock().get(url).cloned()
    }

    pub fn contains(&self, url: &str) -> bool {
        self.html_by_url.lock().contains_key(url)
    }
}
