//! Recognises a general search engine's results page by its address. A site's
//! search of its own content is not one.

use url::{Position, Url};

use crate::text;

/// Each row has an engine's domain without its suffix, the subdomains that search the whole web, and the fields that
/// hold the query.
const ENGINES: [(&str, &[&str], &[&str]); 22] = [
    ("naver", &["search", "ac.search", "s.search"], &["query"]),
    ("daum", &["search"], &["q"]),
    ("nate", &["search"], &["q"]),
    ("zum", &["search"], &["query"]),
    ("google", &["", "news", "images", "cse", "encrypted"], &["q", "as_q", "as_epq"]),
    ("bing", &["", "cn", "global"], &["q"]),
    ("duckduckgo", &["", "html", "lite", "noai", "start", "safe"], &["q"]),
    ("yahoo", &["search", "kr.search"], &["p", "q"]),
    ("brave", &["search"], &["q"]),
    ("yandex", &[""], &["text"]),
    ("ya", &[""], &["text"]),
    ("baidu", &[""], &["wd", "word"]),
    ("sogou", &[""], &["query"]),
    ("startpage", &["", "eu", "us"], &["query", "q"]),
    ("ecosia", &[""], &["q"]),
    ("qwant", &["", "lite"], &["q"]),
    ("mojeek", &[""], &["q"]),
    ("kagi", &[""], &["q"]),
    ("aol", &["search"], &["q"]),
    ("ask", &[""], &["q"]),
    ("you", &[""], &["q"]),
    ("perplexity", &[""], &["q"]),
];
/// Paths on those hosts that use the same field for something else, such as the target of a redirect.
const NON_SEARCH_PATHS: [&str; 9] =
    ["url", "maps", "sorry", "recaptcha", "imgres", "finance", "books", "translator", "link"];
/// Fields that choose a further page, another kind of results, a period or an order. Each is a separate search.
const VIEW_FIELDS: &str = "start page pageno first p b s pn offset where ssc w tbm udm categories engines language \
    tbs nso sort period sd ed df time_range filters qft as_sitesearch";
/// These values of a view field choose what the engine would show without it.
const DEFAULT_VIEW_VALUES: [&str; 8] = ["", "0", "1", "nexearch", "m", "tot", "tab.nx.all", "tab.m.all"];
/// Path segments that choose another kind of results.
const VIEW_PATHS: [&str; 3] = ["news", "images", "videos"];

/// Identifies one page of results on a search engine.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct EngineSearch {
    engine: &'static str,
    pub query: String,
    /// The sorted fields and path segments that choose which results are shown.
    view: Vec<String>,
}

struct SearchEngine {
    name: &'static str,
    query_fields: &'static [&'static str],
}

/// The run's own search provider, if it has a results page.
const OWN_PROVIDER: SearchEngine = SearchEngine { name: "", query_fields: &["q"] };

/// Returns the search that opening this address would make, if it would make one.
///
/// `form` is the body of a POST, and `provider_page` is the results page of the run's own provider.
pub fn recognize(url: &Url, form: Option<&str>, provider_page: Option<&Url>) -> Option<EngineSearch> {
    let is_own_provider = provider_page.is_some_and(|page| {
        page.origin() == url.origin() && [page.path(), page.path().trim_end_matches("search")].contains(&url.path())
    });
    let engine = if is_own_provider { Some(OWN_PROVIDER) } else { engine_at(url) };
    let Some(SearchEngine { name: engine, query_fields }) = engine else {
        return recognize(&inner_address(url)?, None, provider_page);
    };

    let pairs = url.query().into_iter().chain(form).flat_map(|fields| fields.split('&'));
    let fields: Vec<_> = pairs
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name, text::fold(&text::decode_form_field(value))))
        .collect();
    let (_, query) = fields.iter().find(|(name, value)| query_fields.contains(name) && !value.is_empty())?;

    let mut view = Vec::new();
    for (name, value) in &fields {
        let is_view_field = VIEW_FIELDS.split_whitespace().any(|field| field == *name) && !query_fields.contains(name);
        if is_view_field && !DEFAULT_VIEW_VALUES.contains(&value.as_str()) {
            view.push(format!("{name}={value}"));
        }
    }
    view.extend(url.path_segments()?.filter(|segment| VIEW_PATHS.contains(segment)).map(str::to_owned));
    view.sort();
    Some(EngineSearch { engine, query: query.clone(), view })
}

fn engine_at(url: &Url) -> Option<SearchEngine> {
    let host = url.domain()?.trim_end_matches('.');
    let domain = psl::domain_str(host)?;
    let domain_name = domain.split('.').next()?;
    let labels = host.strip_suffix(domain)?.split('.').filter(|label| !["", "www", "m"].contains(label));
    let subdomain = labels.collect::<Vec<_>>().join(".");
    let (name, _, query_fields) = ENGINES
        .into_iter()
        .find(|(name, subdomains, _)| *name == domain_name && subdomains.contains(&subdomain.as_str()))?;
    let first_segment = url.path_segments()?.next()?;
    (!NON_SEARCH_PATHS.contains(&first_segment)).then_some(SearchEngine { name, query_fields })
}

/// Returns the address inside another address. Reader services and web archives take a page's address after their own.
fn inner_address(url: &Url) -> Option<Url> {
    let path_and_query = &url[Position::BeforePath..];
    let start = url.path().find("/http")? + 1;
    Url::parse(&path_and_query[start..]).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(url: &str) -> Option<EngineSearch> {
        recognize(&url.parse().unwrap(), None, Some(&"https://finder.example.org/x/search".parse().unwrap()))
    }

    #[test]
    fn general_engines_are_known_in_their_many_forms() {
        let searches = [
            "https://search.naver.com/search.naver?query=절",
            "https://m.search.naver.com/search.naver?query=%C0%FD",
            "https://www.google.co.kr/search?q=절",
            "https://google.com./search?hl=ko&q=절",
            "https://search.daum.net/search?w=tot&q=절",
            "https://www.bing.com/news/search?q=절",
            "https://html.duckduckgo.com/html/?q=절",
            "https://search.yahoo.co.jp/search?p=절",
            "https://finder.example.org/x/?q=절",
            "https://reader.example.org/https://www.google.com/search?q=절",
        ];
        for url in searches {
            assert_eq!(at(url).map(|search| search.query).as_deref(), Some("절"), "{url}");
        }
        assert!(recognize(&"https://www.startpage.com/sp/search".parse().unwrap(), Some("query=a"), None).is_some());
    }

    #[test]
    fn front_pages_redirects_and_sites_own_searches_are_free() {
        let others = [
            "https://www.naver.com/",
            "https://www.google.com/search?q=",
            "https://www.google.com/url?q=https://a.kr",
            "https://search.shopping.naver.com/search/all?query=절",
            "https://terms.naver.com/search.naver?query=절",
            "https://scholar.google.com/scholar?q=절",
            "https://www.google.com/maps?q=절",
            "https://namu.wiki/Search?q=절",
            "https://google.example.com/search?q=절",
            "https://finder.example.org/other?q=절",
            "https://a.kr/http",
        ];
        for url in others {
            assert_eq!(at(url), None, "{url}");
        }
    }

    #[test]
    fn a_further_page_is_another_search_and_tracking_is_not() {
        let first = at("https://search.naver.com/search.naver?query=낙산+절");
        assert_eq!(first, at("https://m.search.naver.com/search.naver?sm=top&where=m&start=1&query=낙산%20절"));
        assert_ne!(first, at("https://search.naver.com/search.naver?query=낙산+절&start=11"));
        assert_ne!(first, at("https://search.naver.com/search.naver?query=낙산+절&where=blog"));
        assert_ne!(first, at("https://search.naver.com/search.naver?query=낙산+절&nso=so:dd,p:1y"));
    }
}
