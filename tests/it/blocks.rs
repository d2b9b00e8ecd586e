//! Tests how gilnun recognises blocks, waiting rooms and broken connections, as Korean sites serve them.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::rig::*;

#[test]
fn a_block_is_known_by_its_status_or_its_words_and_a_mention_is_not_one() {
    let article = format!(
        "<h1>접속이 차단되었습니다, 왜?</h1>{}",
        "<p>비정상적인 접근을 막는 보안문자와 보안 프로그램을 취재했다.</p>".repeat(20)
    );
    let cases: [(Page, &str, &str); 10] = [
        (Page::from("쇼핑 서비스 접속이 일시적으로 제한되었습니다.").status(418), "blocked", "denial"),
        (Page::from("<h2>보안 확인을 완료해 주세요</h2><input>").status(405), "blocked", "captcha"),
        ("<h1>Access Denied</h1>Reference #18.4f https://errors.edgesuite.net/18.4f".into(), "blocked", "denial"),
        ("<iframe src={other}/captcha style='width:98vw;height:95vh'></iframe>".into(), "blocked", "captcha"),
        ("<img width=400 height=300 alt='시스템 점검 중입니다'>".into(), "unreachable", "maintenance"),
        (
            "보안 프로그램 설치가 필요합니다. <a href=#>TouchEn nxKey 설치</a>\
                <script>fetch('{outside}/probe')</script>"
                .into(),
            "blocked",
            "security_program",
        ),
        (article.into(), "answered", ""),
        (
            "<h1>회원가입</h1><input title=아이디><input type=password>자동입력 방지 문자를 입력하세요<input>".into(),
            "answered",
            "",
        ),
        ("<input value='접속이 차단되었습니다'><p>접속이 차단되었습니다 검색 결과 0건</p>".into(), "answered", ""),
        (Page::from("페이지를 찾을 수 없습니다").status(404), "answered", ""),
    ];
    let mut rig = Rig::chromium().page("/captcha", "Please verify you are a human");
    for (n, (page, ..)) in cases.iter().enumerate() {
        rig = rig.page(&format!("/{n}"), page.clone()).task(&n.to_string(), &format!("{{site}}/{n}"), json!([]));
    }
    rig.run("--jobs 2").exits(0);
    for (n, (_, status, kind)) in cases.into_iter().enumerate() {
        let trace = rig.trace(&n.to_string());
        assert_eq!(
            (trace.status(), trace.episode["evidence"]["kind"].as_str().unwrap_or("")),
            (status, kind),
            "case {n}"
        );
    }
    assert_eq!(rig.outside.requests().len(), 0);
}

fn with_waiting_room(then: &str) -> Rig {
    let page = format!(
        "<button onclick='q.hidden = false; {then}'>예매</button>\
            <div id=q hidden style='position:fixed;inset:200px;background:#fff'>
        <img width=300 height=80 alt='서비스 접속대기 중입니다'> 앞에 120명</div>"
    );
    Rig::chromium().one_task(page, json!([click("예매")]))
}

#[test]
fn a_waiting_room_is_sat_out_without_steps_or_reloads() {
    let rig = with_waiting_room("setTimeout(() => location = `done`, 9000)");
    let trace = rig.solve_with("--max-steps 2 --max-seconds 6");
    assert_eq!(trace.paths(), ["/", "/done"]);
    assert!(trace.steps[1]["timings"]["queue_ms"].as_u64().unwrap() > 0);
    assert_eq!(rig.site.requests().iter().filter(|request| request.path == "/").count(), 1);
}

#[test]
fn a_queue_that_outlasts_its_limit_is_a_block() {
    let episode = with_waiting_room("").play("--max-queue-seconds 2").episode;
    assert_eq!(
        json!([episode["status"], episode["evidence"]["kind"], episode["steps"]]),
        json!(["blocked", "queue", 1])
    );
}

#[test]
fn a_connection_that_is_only_reset_is_unreachable() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let rig = Rig::chromium().task("t", &format!("http://{}/", listener.local_addr().unwrap()), json!([]));
    // Closing with the request unread resets the connection.
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            _ = stream.read(&mut [0]);
        }
    });
    assert_has(&rig.play("").episode["evidence"].to_string(), &["network", "ERR_CONNECTION_RESET"]);
}

#[test]
fn a_page_that_never_answers_is_stopped_and_the_old_one_stays() {
    let rig = Rig::chromium()
        .one_task("<a href=silent>조회</a><a href=done>다른 길</a>", json!([click("조회"), click("다른 길")]))
        .page("/silent", Page::never_answering())
        .timeouts("navigation=5");
    assert_eq!(rig.solve().paths(), ["/", "/", "/done"]);
    assert_has(&rig.prompts()[1], &["/silent did not answer"]);
}

#[test]
fn a_bad_certificate_is_an_outcome_unless_the_flag_says_to_go_on() {
    let folder = tempfile::tempdir().unwrap();
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command.args(arguments.split(' ')).current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::null());
        command
    };
    assert!(
        openssl("req -x509 -newkey rsa:2048 -nodes -subj /CN=other.test -keyout key -out cert")
            .status()
            .unwrap()
            .success()
    );
    std::fs::write(folder.path().join("a.html"), "<a href=#>secure</a>").unwrap();
    let mut server = ChildGuard::new(&mut openssl("s_server -accept 127.0.0.1:0 -key key -cert cert -WWW"));
    let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    let rig = || Rig::chromium().task("t", &format!("https://{address}/a.html"), json!([]));

    let refused = rig().play("").episode;
    assert_eq!(json!([refused["status"], refused["evidence"]["kind"]]), json!(["unreachable", "certificate"]));
    assert_eq!(rig().solve_with("--ignore-certificate-errors").labels(0), ["secure"]);
}
