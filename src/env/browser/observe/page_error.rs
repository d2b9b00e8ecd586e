//! Tells a block, an outage or a waiting room from an ordinary page. It only recognises them, and evades none.
//!
//! A page that is wrongly called blocked would excuse the agent's own failure. So a page with status 200 counts only if
//! it is nearly empty and speaks to the visitor. An article or a sign-up form with the same words does not count.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::domain::observation::PageError;
use crate::domain::observation::PageErrorKind::{self, *};
use crate::env::browser::state::DocumentResult;
use crate::net::site::Site;
use crate::text::{fold, pattern, truncate};

/// What `summary.js` says of a frame.
#[derive(Debug, Default, Deserialize)]
pub struct FrameSummary {
    pub url: String,
    /// Whether the frame is the browser's viewer around a PDF.
    pub pdf: bool,
    status: Option<u16>,
    title: String,
    /// The frame's text. It is empty on a page with much content.
    text: String,
    /// The text of a layer that covers the middle of the page.
    layer: String,
    /// The number of links.
    links: usize,
    /// The number of visible form fields.
    fields: usize,
    /// Whether the markup says that the page is an article.
    article: bool,
    /// Whether a CAPTCHA vendor's widget is showing.
    challenge: bool,
}

/// These patterns match folded text, which has no spaces. The first that matches gives the kind of error.
static WORDING: LazyLock<[(PageErrorKind, Regex); 5]> = LazyLock::new(|| {
    [
        (
            Queue,
            r"(?x) 접속대기중 | 접속대기인원 | 예상대기시간.*(자동(으로)?(접속|입장|연결|이동)|재접속)
            | 대기(순번|순서|인원).*(자동(으로)?(접속|입장|연결|이동)|재접속|새로고침.{0,12}(길어|밀|초기화))
            | youarenowinline | yourestimatedwaittime | youarein(the|a)(queue|waitingroom)",
        ),
        (
            Captcha,
            r"(?x) 보안확인을완료 | 로봇이아(닙니다|님을) | 사람인지확인
            | (보안문자|자동입력방지(문자|코드)?)[을를]?입력
            | verify(ing)?(that)?youare(a)?human | (not|areyou)arobot | checkingyourbrowser
            | completethe(securitycheck|captcha) | press&hold",
        ),
        (
            Denial,
            r"(?x) (접속|접근|이용|요청|ip|아이피)(이|가|을|를)?(일시적으로|일시|잠시)?
            (차단|제한)(되었|됐|됩니다|하였|했습니다|합니다|되어있)
            | 비정상적인?(접근|접속|요청|트래픽|검색)(이|을|으로)?(감지|탐지|확인|판단|차단)
            | 방화벽(보안)?정책에(의해|위반|위배)
            | accessdenied | (you|ip|ipaddress|request|access)(has|have)?(been|was|is)(temporarily)?blocked
            | requestedurlwasrejected | unusualtraffic | toomanyrequests",
        ),
        (
            SecurityProgram,
            r"(?x) (보안|키보드보안)(프로그램|모듈)(을|이|의)?
            (설치가필요|설치하셔야|설치해야|설치해주|설치하여주|설치되(어있)?지않|설치후)
            | (must|please)install(the|a|our)?security(program|software|module)",
        ),
        (
            Maintenance,
            r"(?x) 점검(중입니다|중이오니|중이에요|중$|을진행하고있)
            | 점검(으로|작업으로).{0,30}(중단|중지|이용하실수없)
            | (down|closed|unavailable)for(scheduled)?maintenance | (under|undergoing)(scheduled)?maintenance",
        ),
    ]
    .map(|(kind, source)| (kind, pattern(source)))
});

/// Returns the block, outage or waiting room that the page shows, if it shows one.
///
/// `summaries` are those of the page's main frames, with the top frame first. `typed` is all that the agent has typed,
/// in folded form.
pub fn classify(url: &str, result: &DocumentResult, summaries: &[&FrameSummary], typed: &str) -> Option<PageError> {
    if let Some(error) = &result.error
        && result.status.is_none()
    {
        // The browser itself refuses to go back to a form's result. That is not the site's fault.
        if error.contains("ERR_CACHE_MISS") {
            return None;
        }
        let kind = if error.contains("ERR_CERT") || error.contains("ERR_SSL") { Certificate } else { Network };
        return Some(PageDiagnosis { kind, evidence: error.clone() }.into_page_error(url, None));
    }
    // Some servers send a whole working page under the wrong status.
    let has_content = summaries.iter().any(|summary| summary.links > 40);
    let (top, subframes) = summaries.split_first()?;
    if let Some(diagnosis) = top.diagnose(result.status, has_content, typed) {
        return Some(diagnosis.into_page_error(url, result.status));
    }
    for frame in subframes {
        let Some(diagnosis) = frame.diagnose(frame.status, has_content, typed) else { continue };
        // A site may show a vendor's CAPTCHA or queue in a frame. Any other error counts only in the site's own frames.
        if matches!(diagnosis.kind, Captcha | Queue) {
            return Some(diagnosis.into_page_error(url, frame.status));
        }
        if Site::of(&frame.url) == Site::of(url) {
            return Some(diagnosis.into_page_error(&frame.url, frame.status));
        }
    }
    None
}

/// What is wrong with one frame.
struct PageDiagnosis {
    kind: PageErrorKind,
    evidence: String,
}

impl PageDiagnosis {
    fn into_page_error(self, url: &str, status: Option<u16>) -> PageError {
        PageError { kind: self.kind, url: url.to_owned(), status, evidence: self.evidence, typed: false }
    }
}

impl FrameSummary {
    fn diagnose(&self, status: Option<u16>, has_content: bool, typed: &str) -> Option<PageDiagnosis> {
        if self.shows_queue_layer(typed) {
            return Some(PageDiagnosis { kind: Queue, evidence: truncate(&self.layer, 300) });
        }
        if has_content {
            return None;
        }
        let status = status.unwrap_or_default();
        let kind = self.announced_kind(status >= 400 && status != 404, typed).or(kind_by_status(status))?;
        let evidence = if status >= 400 { format!("HTTP {status}: {}", self.excerpt()) } else { self.excerpt() };
        Some(PageDiagnosis { kind, evidence })
    }

    /// Queues are mostly drawn as a layer over the ordinary page.
    fn shows_queue_layer(&self, typed: &str) -> bool {
        self.layer.chars().count() < 400 && kind_by_wording(&self.layer, typed) == Some(Queue)
    }

    /// Returns the kind of error that the page as a whole announces.
    fn announced_kind(&self, is_error: bool, typed: &str) -> Option<PageErrorKind> {
        let is_bare = !self.article && self.text.chars().count() <= 600 && self.links <= 12 && self.fields <= 1;
        if !(is_error || is_bare) || self.text.is_empty() {
            return None;
        }
        let kind = kind_by_wording(&self.text, typed)
            .or_else(|| kind_by_wording(&self.title, typed))
            .or(self.challenge.then_some(Captcha))?;
        // A page for members or adults only shuts no one out of the site.
        let is_members_only = ["로그인", "회원", "권한", "성인"].iter().any(|word| self.text.contains(word))
            && !self.text.contains("비정상");
        let kind = if kind == Denial && is_members_only { Forbidden } else { kind };
        // Only a CAPTCHA has anything to fill in. Any other page with a field is, say, a search that echoes its query.
        (is_error || self.fields == 0 || kind == Captcha).then_some(kind)
    }

    fn excerpt(&self) -> String {
        truncate(if self.text.is_empty() { &self.title } else { &self.text }, 300)
    }
}

fn kind_by_status(status: u16) -> Option<PageErrorKind> {
    match status {
        418 | 429 | 451 => Some(Denial),
        401 | 403 => Some(Forbidden),
        404 | 410 => Some(Missing),
        500.. => Some(ServerError),
        _ => None,
    }
}

/// Quoted words are left out, since a page that quotes a notice is only telling of it. So are words that the
/// agent has typed, which a search page repeats.
fn kind_by_wording(text: &str, typed: &str) -> Option<PageErrorKind> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|“[^”]*”|‘[^’]*’|「[^」]*」|'[가-힣][^']*'"#));
    let unquoted = fold(&QUOTED.replace_all(text, " "));
    let has_own_words = |wording: &Regex| {
        let is_echo =
            |found: &str| typed.contains(found) || wording.find_iter(typed).any(|own| found.contains(own.as_str()));
        wording.find_iter(&unquoted).any(|found| !is_echo(found.as_str()))
    };
    WORDING.iter().find(|(_, wording)| has_own_words(wording)).map(|(kind, _)| *kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(status: u16, summary: FrameSummary) -> Option<PageErrorKind> {
        kind_after_typing("", status, summary)
    }

    fn kind_after_typing(typed: &str, status: u16, summary: FrameSummary) -> Option<PageErrorKind> {
        let result = DocumentResult { status: Some(status), ..DocumentResult::default() };
        classify("", &result, &[&summary], &fold(typed)).map(|error| error.kind)
    }

    #[test]
    fn a_page_that_repeats_the_agents_words_is_no_block_unless_it_has_its_own() {
        for typed in ["Access Denied", "로봇이 아닙니다", "예상 대기시간 뒤 자동 접속", "서비스 점검 중입니다"]
        {
            let echo = format!("검색어: {typed}. {typed} 검색 결과가 없습니다");
            assert!(kind(200, page_with_text(&echo)).is_some(), "{typed}");
            assert_eq!(kind_after_typing(typed, 200, page_with_text(&echo)), None, "{typed}");
            assert_eq!(kind_after_typing(typed, 429, page_with_text(&echo)), Some(Denial));
            let block = page_with_text(&format!("{echo} 접속이 차단되었습니다"));
            assert_eq!(kind_after_typing(typed, 200, block), Some(Denial));
        }
    }

    fn page_with_text(text: &str) -> FrameSummary {
        FrameSummary { text: text.to_owned(), ..FrameSummary::default() }
    }

    #[test]
    fn a_bare_notice_is_known_whatever_its_status() {
        for (text, expected) in [
            ("쇼핑 서비스 접속이 일시적으로 제한되었습니다.", Denial),
            ("검색 서비스 이용이 제한되었습니다", Denial),
            ("Access Denied You don't have permission. Reference #18.2f", Denial),
            ("보안 확인을 완료해 주세요.", Captcha),
            ("Verify you are human by completing the action below.", Captcha),
            ("서비스 점검 중입니다. 02:00~06:00", Maintenance),
            ("안전한 이용을 위해 보안 프로그램 설치가 필요합니다.", SecurityProgram),
            ("서비스 접속대기 중입니다. 예상대기시간 12초", Queue),
        ] {
            assert_eq!([200, 403].map(|status| kind(status, page_with_text(text))), [Some(expected); 2], "{text}");
        }
    }

    #[test]
    fn a_page_that_only_mentions_one_is_not_one() {
        let mention = "접속이 차단되었습니다";
        for page in [
            page_with_text(&format!("이용자들은 “{mention}”라는 화면을 보았다고 전했다.")),
            page_with_text(&format!("{mention} {}", "긴 기사입니다. ".repeat(100))),
            page_with_text("비정상적인 접근을 막는 보안 프로그램 시장이 커졌다"),
            FrameSummary { article: true, ..page_with_text(mention) },
            FrameSummary { fields: 1, ..page_with_text(&format!("{mention} 검색 결과가 없습니다")) },
            FrameSummary {
                fields: 4, challenge: true, ..page_with_text("회원가입 보안문자를 입력하세요")
            },
            FrameSummary {
                links: 60,
                layer: "여권과 현재 대기인원 7명 예상 대기시간 20분 새로고침 닫기".into(),
                ..FrameSummary::default()
            },
            FrameSummary { links: 200, layer: "서비스 점검 중입니다".into(), ..FrameSummary::default() },
        ] {
            let shown = format!("{page:?}");
            assert_eq!(kind(200, page), None, "{shown}");
        }
    }

    #[test]
    fn a_status_alone_counts_unless_the_page_works() {
        let kinds = [503, 429, 403, 404].map(|status| kind(status, page_with_text("오류")));
        assert_eq!(kinds, [Some(ServerError), Some(Denial), Some(Forbidden), Some(Missing)]);
        assert_eq!(kind(500, FrameSummary { links: 200, ..FrameSummary::default() }), None);
    }
}
