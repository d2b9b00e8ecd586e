//! Recognises a general search engine's results page by its address. A site's search of its own content is not one.

use url::Url;

use crate::text;

/// A registered name without its suffix, the subdomains that search the whole web, and the fields that hold the query.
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
/// Paths on those hosts that take the same field for something else, such as the target of a redirect.
const OTHER_PATHS: [&str; 9] =
    ["url", "maps", "sorry", "recaptcha", "imgres", "finance", "books", "translator", "link"];
/// Fields that choose a further page, another kind of results, a period or an order. Each makes a search of its own.
const VIEWS: &str = "start page pageno first p b s pn offset where ssc w tbm udm categories engines language \
    tbs nso sort period sd ed df time_range filters qft as_sitesearch";
const DEFAULT_VIEWS: [&str; 8] = ["", "0", "1", "nexearch", "m", "tot", "tab.nx.all", "tab.m.all"];

/// One page of results.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Lookup {
    engine: String,
    pub query: String,
    view: Vec<String>,
}

/// `form` is a POST's body, and `own` the results page of the run's own provider.
pub fn lookup(url: &Url, form: Option<&str>, own: Option<&Url>) -> Option<Lookup> {
    let is_own = own.is_some_and(|own| {
        own.origin() == url.origin() && [own.path(), own.path().trim_end_matches("search")].contains(&url.path())
    });
    let Some((engine, names)) = (if is_own { Some(("", &["q"][..])) } else { engine_at(url) }) else {
        return lookup(&inner_address(url)?, None, own);
    };
    let pairs = url.query().into_iter().chain(form).flat_map(|fields| fields.split('&'));
    let fields: Vec<_> = pairs
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name, text::fold(&text::unescape_field(value))))
        .collect();
    let (_, query) = fields.iter().find(|(name, value)| names.contains(name) && !value.is_empty())?;
    let is_view = |(name, value): &&(&str, String)| {
        VIEWS.split_whitespace().any(|view| view == *name)
            && !names.contains(name)
            && !DEFAULT_VIEWS.contains(&value.as_str())
    };
    let mut view: Vec<_> = fields.iter().filter(is_view).map(|(name, value)| format!("{name}={value}")).collect();
    view.extend(
        url.path_segments()?.filter(|segment| ["news", "images", "videos"].contains(segment)).map(str::to_owned),
    );
    view.sort();
    Some(Lookup { engine: engine.to_owned(), query: query.clone(), view })
}

fn engine_at(url: &Url) -> Option<(&'static str, &'static [&'static str])> {
    let host = url.domain()?.trim_end_matches('.');
    let domain = psl::domain_str(host)?;
    let subdomain = host.strip_suffix(domain)?.split('.').filter(|label| !["", "www", "m"].contains(label));
    let (subdomain, name) = (subdomain.collect::<Vec<_>>().join("."), domain.split('.').next()?);
    let (engine, _, fields) =
        ENGINES.iter().find(|engine| engine.0 == name && engine.1.contains(&subdomain.as_str()))?;
    (!OTHER_PATHS.contains(&url.path_segments()?.next()?)).then_some((engine, fields))
}

/// Readers and archives take the address of a page after their own.
fn inner_address(url: &Url) -> Option<Url> {
    let rest = &url[url::Position::BeforePath..];
    Url::parse(&rest[url.path().find("/http")? + 1..]).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(url: &str) -> Option<Lookup> {
        lookup(&url.parse().unwrap(), None, Some(&"https://finder.example.org/x/search".parse().unwrap()))
    }

    #[test]
    fn general_engines_are_known_in_their_many_forms() {
        let searches = "https://search.naver.com/search.naver?query=절 https://m.search.naver.com/search.naver?query=%C0%FD \
            https://www.google.co.kr/search?q=절 https://google.com./search?hl=ko&q=절 https://search.daum.net/search?w=tot&q=절 \
            https://www.bing.com/news/search?q=절 https://html.duckduckgo.com/html/?q=절 https://search.yahoo.co.jp/search?p=절 \
            https://finder.example.org/x/?q=절 https://reader.example.org/https://www.google.com/search?q=절";
        for url in searches.split_whitespace() {
            assert_eq!(at(url).map(|lookup| lookup.query).as_deref(), Some("절"), "{url}");
        }
        assert!(lookup(&"https://www.startpage.com/sp/search".parse().unwrap(), Some("query=a"), None).is_some());
    }

    #[test]
    fn front_pages_redirects_and_sites_own_searches_are_free() {
        let others = "https://www.naver.com/ https://www.google.com/search?q= https://www.google.com/url?q=https://a.kr \
            https://search.shopping.naver.com/search/all?query=절 https://terms.naver.com/search.naver?query=절 \
            https://scholar.google.com/scholar?q=절 https://www.google.com/maps?q=절 https://namu.wiki/Search?q=절 \
            https://google.example.com/search?q=절 https://finder.example.org/other?q=절 https://a.kr/http";
        for url in others.split_whitespace() {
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
