//! Tells a block, an outage or a waiting room from an ordinary page. It only recognises them, and evades none.
//!
//! A wrong "blocked" takes a failure off the agent's account, so a page served with 200 must be both nearly empty
//! and worded at the visitor. An article or a sign-up form with the same words is neither.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::traffic::Arrival;
use crate::domain::observation::PageError;
use crate::domain::observation::PageErrorKind::{self, *};
use crate::net::site::Site;
use crate::text::{clip, fold, pattern};

/// What `scripts/gist.js` says of a frame.
#[derive(Debug, Default, Deserialize)]
pub struct Gist {
    pub url: String,
    /// It is the browser's viewer around one.
    pub pdf: bool,
    status: Option<u16>,
    title: String,
    /// Empty on a page with much content.
    text: String,
    /// Of a layer that covers the middle of the page.
    layer: String,
    links: usize,
    fields: usize,
    article: bool,
    /// A CAPTCHA vendor's widget is showing.
    challenge: bool,
}

/// Folded, so without spaces. The first that matches names the trouble.
static WORDING: LazyLock<[(PageErrorKind, Regex); 5]> = LazyLock::new(|| {
    [
        (Queue, r"(?x) 접속대기중 | 접속대기인원 | 예상대기시간.*(자동(으로)?(접속|입장|연결|이동)|재접속) | 대기(순번|순서|인원).*(자동(으로)?(접속|입장|연결|이동)|재접속|새로고침.{0,12}(길어|밀|초기화))
            | youarenowinline | yourestimatedwaittime | youarein(the|a)(queue|waitingroom)"),
        (Captcha, r"(?x) 보안확인을완료 | 로봇이아(닙니다|님을) | 사람인지확인 | (보안문자|자동입력방지(문자|코드)?)[을를]?입력
            | verify(ing)?(that)?youare(a)?human | (not|areyou)arobot | checkingyourbrowser | completethe(securitycheck|captcha) | press&hold"),
        (Denial, r"(?x) (접속|접근|이용|요청|ip|아이피)(이|가|을|를)?(일시적으로|일시|잠시)?(차단|제한)(되었|됐|됩니다|하였|했습니다|합니다|되어있)
            | 비정상적인?(접근|접속|요청|트래픽|검색)(이|을|으로)?(감지|탐지|확인|판단|차단) | 방화벽(보안)?정책에(의해|위반|위배)
            | accessdenied | (you|ip|ipaddress|request|access)(has|have)?(been|was|is)(temporarily)?blocked | requestedurlwasrejected
            | unusualtraffic | toomanyrequests"),
        (SecurityProgram, r"(?x) (보안|키보드보안)(프로그램|모듈)(을|이|의)?(설치가필요|설치하셔야|설치해야|설치해주|설치하여주|설치되(어있)?지않|설치후)
            | (must|please)install(the|a|our)?security(program|software|module)"),
        (Maintenance, r"(?x) 점검(중입니다|중이오니|중이에요|중$|을진행하고있) | 점검(으로|작업으로).{0,30}(중단|중지|이용하실수없)
            | (down|closed|unavailable)for(scheduled)?maintenance | (under|undergoing)(scheduled)?maintenance"),
    ]
    .map(|(kind, source)| (kind, pattern(source)))
});

/// `gists` are of the page's main frames, the top one first.
pub fn classify(url: &str, arrival: &Arrival, gists: &[&Gist]) -> Option<PageError> {
    let trouble =
        |url: &str, status, (kind, evidence)| PageError { kind, url: url.to_owned(), status, evidence, typed: false };
    if let Some(error) = arrival.error.clone().filter(|_| arrival.status.is_none()) {
        let kind = if error.contains("ERR_CERT") || error.contains("ERR_SSL") { Certificate } else { Network };
        // Going back to a form's result is the browser's own refusal.
        return (!error.contains("ERR_CACHE_MISS")).then(|| trouble(url, None, (kind, error)));
    }
    // Some servers send a whole working page under the wrong status.
    let has_content = gists.iter().any(|gist| gist.links > 40);
    let (top, frames) = gists.split_first()?;
    let of_top = top.trouble(arrival.status, has_content).map(|found| trouble(url, arrival.status, found));
    of_top.or_else(|| {
        frames.iter().find_map(|frame| {
            let found = frame.trouble(frame.status, has_content)?;
            // A site may show a vendor's CAPTCHA or queue in a frame. Other trouble in a stranger's frame is not this page's.
            let is_this_pages = Site::of(&frame.url) == Site::of(url);
            match found.0 {
                Captcha | Queue => Some(trouble(url, frame.status, found)),
                _ => is_this_pages.then(|| trouble(&frame.url, frame.status, found)),
            }
        })
    })
}

impl Gist {
    fn trouble(&self, status: Option<u16>, has_content: bool) -> Option<(PageErrorKind, String)> {
        let status = status.unwrap_or_default();
        if has_content || self.waiting_room().is_some() {
            return self.waiting_room();
        }
        let kind = self.notice(status >= 400 && status != 404).or(match status {
            418 | 429 | 451 => Some(Denial),
            401 | 403 => Some(Forbidden),
            404 | 410 => Some(Missing),
            500.. => Some(ServerError),
            _ => None,
        })?;
        Some((kind, if status >= 400 { format!("HTTP {status}: {}", self.words()) } else { self.words() }))
    }

    /// Queues are mostly drawn as a layer over the ordinary page.
    fn waiting_room(&self) -> Option<(PageErrorKind, String)> {
        let is_queue = self.layer.chars().count() < 400 && kind_of(&self.layer) == Some(Queue);
        is_queue.then(|| (Queue, clip(&self.layer, 300)))
    }

    /// The trouble that the page as a whole announces.
    fn notice(&self, is_error: bool) -> Option<PageErrorKind> {
        let is_bare = !self.article && self.text.chars().count() <= 600 && self.links <= 12 && self.fields <= 1;
        if !(is_error || is_bare) || self.text.is_empty() {
            return None;
        }
        let kind = kind_of(&self.text).or_else(|| kind_of(&self.title)).or(self.challenge.then_some(Captcha))?;
        // A page for members or adults only shuts no one out of the site.
        let is_gated = ["로그인", "회원", "권한", "성인"].iter().any(|word| self.text.contains(word))
            && !self.text.contains("비정상");
        let kind = if kind == Denial && is_gated { Forbidden } else { kind };
        // Only a CAPTCHA has anything to fill in. Any other page with a field is, say, a search that echoes its query.
        (is_error || self.fields == 0 || kind == Captcha).then_some(kind)
    }

    fn words(&self) -> String {
        clip(if self.text.is_empty() { &self.title } else { &self.text }, 300)
    }
}

fn kind_of(text: &str) -> Option<PageErrorKind> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|“[^”]*”|‘[^’]*’|「[^」]*」|'[가-힣][^']*'"#));
    let said = fold(&QUOTED.replace_all(text, " "));
    WORDING.iter().find(|(_, wording)| wording.is_match(&said)).map(|(kind, _)| *kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(status: u16, gist: Gist) -> Option<PageErrorKind> {
        classify("", &Arrival { status: Some(status), ..Arrival::default() }, &[&gist]).map(|trouble| trouble.kind)
    }

    fn saying(text: &str) -> Gist {
        Gist { text: text.to_owned(), ..Gist::default() }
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
            assert_eq!([200, 403].map(|status| kind(status, saying(text))), [Some(expected); 2], "{text}");
        }
    }

    #[test]
    fn a_page_that_only_mentions_one_is_not_one() {
        let mention = "접속이 차단되었습니다";
        for page in [
            saying(&format!("이용자들은 “{mention}”라는 화면을 보았다고 전했다.")),
            saying(&format!("{mention} {}", "긴 기사입니다. ".repeat(100))),
            saying("비정상적인 접근을 막는 보안 프로그램 시장이 커졌다"),
            Gist { article: true, ..saying(mention) },
            Gist { fields: 1, ..saying(&format!("{mention} 검색 결과가 없습니다")) },
            Gist { fields: 4, challenge: true, ..saying("회원가입 보안문자를 입력하세요") },
            Gist {
                links: 60,
                layer: "여권과 현재 대기인원 7명 예상 대기시간 20분 새로고침 닫기".into(),
                ..Gist::default()
            },
            Gist { links: 200, layer: "서비스 점검 중입니다".into(), ..Gist::default() },
        ] {
            let shown = format!("{page:?}");
            assert_eq!(kind(200, page), None, "{shown}");
        }
    }

    #[test]
    fn a_status_alone_counts_unless_the_page_works() {
        let kinds = [503, 429, 403, 404].map(|status| kind(status, saying("오류")));
        assert_eq!(kinds, [Some(ServerError), Some(Denial), Some(Forbidden), Some(Missing)]);
        assert_eq!(kind(500, Gist { links: 200, ..Gist::default() }), None);
    }
}
