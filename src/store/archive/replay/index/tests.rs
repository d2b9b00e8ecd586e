use super::*;
use crate::store::archive::timeline::Timeline;
use crate::store::archive::warc::tests::archive_of;
use crate::store::archive::{HttpResponse, RequestTiming};

/// A line has a method and a path, and may end with a header in the form `NAME:VALUE`.
fn request(line: &str) -> HttpRequest {
    let words = Vec::from_iter(line.split(' '));
    let mut request = HttpRequest::get(&format!("http://a.test{}", words[1]));
    request.method = words[0].to_owned();
    if let Some((name, value)) = words.get(2).and_then(|header| header.split_once(':')) {
        request.headers.add(name, value);
    }
    request
}

fn index_of(recorded: &[(usize, &str, &str)]) -> ReplayIndex {
    let exchange = |(&(steps_begun, line, body), order): (&(usize, &str, &str), u64)| {
        let status = if line.contains("If-None-Match") { 304 } else { 200 };
        let mut response = HttpResponse { status, body: body.into(), ..HttpResponse::default() };
        response.headers.add("Content-Type", "application/json");
        let timing = RequestTiming { order, steps_begun, ..RequestTiming::default() };
        HttpExchange { timing, request: request(line), response: Ok(response) }
    };
    let (_folder, archive) = archive_of(&Vec::from_iter(recorded.iter().zip(0..).map(exchange)), &Timeline::default());
    ReplayIndex::new(WarcReader::open(&archive).unwrap(), Timestamp::default(), false)
}

/// Joins the bodies that the requests get. A miss gives `-`.
fn bodies(index: &mut ReplayIndex, requests: &[(Option<usize>, &str)]) -> String {
    let mut bodies = String::new();
    for (steps_begun, line) in requests {
        match index.take(&request(line), *steps_begun) {
            Some(found) => bodies += str::from_utf8(&found.exchange.response.unwrap().body).unwrap(),
            None => bodies += "-",
        }
    }
    bodies
}

const CART: &str = "GET /cart";
const ADD: &str = "POST /add";

#[test]
fn a_replay_that_polls_more_or_less_often_still_gets_each_steps_responses() {
    let mut index =
        index_of(&[(0, CART, "0"), (0, CART, "0"), (0, CART, "0"), (1, CART, "1"), (1, CART, "2"), (3, CART, "3")]);
    assert_eq!(bodies(&mut index, &[0, 1, 1, 1, 2, 3].map(|step| (Some(step), CART))), "012223");
}

#[test]
fn another_agent_sees_a_change_only_once_it_has_made_it() {
    let recorded = [(0, CART, "0"), (1, ADD, "+"), (1, CART, "1"), (2, "GET /receipt", "r")];
    let mut index = index_of(&recorded);
    assert_eq!(
        bodies(&mut index, &[CART, CART, "GET /other", "GET /receipt", CART, ADD, CART].map(|line| (None, line))),
        "00-r0+1"
    );
    assert_eq!((index.usage.answered, index.usage.doubtful), (6, 1));
}

#[test]
fn a_page_is_doubtful_after_anything_skipped_or_added() {
    let recorded = [(1, "GET /add?apple", ""), (2, "POST /pear", ""), (3, "POST /plum", ""), (4, CART, "")];
    for (requests, is_doubtful) in [
        (&["GET /add?apple", "POST /pear", "POST /plum"][..], false),
        (&["POST /pear", "POST /plum"], true),
        (&["GET /add?apple", "POST /plum"], true),
        (&["GET /add?apple", "POST /pear", "POST /plum", "POST /plum"], true),
        (&["GET /add?apple", "POST /pear", "POST /plum", "POST /empty"], true),
    ] {
        let mut index = index_of(&recorded);
        for line in requests.iter().chain([&CART]) {
            index.take(&request(line), None);
        }
        assert_eq!(index.usage.doubtful > 0, is_doubtful, "{requests:?}");
    }
}

#[test]
fn a_jsonp_reply_calls_the_new_function() {
    let mut index = index_of(&[(0, "GET /j?callback=f1", "f1 && f1({f1: 'f1('})")]);
    assert_eq!(bodies(&mut index, &[(None, "GET /j?callback=g22")]), "g22 && g22({f1: 'f1('})");
    assert_eq!(index.usage.loose, 1);
}

#[test]
fn headers_that_choose_the_content_choose_the_response() {
    let recorded = [
        (0, "GET /v Range:bytes=0-9", "a"),
        (0, "GET /v Range:bytes=10-19", "b"),
        (0, "GET /p Accept:text/csv", "c"),
        (0, "GET /p Accept:application/json", "j"),
        (0, "GET /l X-Page:1", "1"),
        (0, "GET /l X-Page:2", "2"),
        (0, "GET /e", "e"),
        (0, "GET /e If-None-Match:1", "n"),
    ];
    for phase in [None, Some(0)] {
        let mut index = index_of(&recorded);
        let mut ask = |lines: &[&str]| bodies(&mut index, &Vec::from_iter(lines.iter().map(|line| (phase, *line))));
        assert_eq!(ask(&["GET /v Range:bytes=10-19", "GET /v Range:bytes=5-", "GET /v"]), "b--");
        assert_eq!(ask(&["GET /p Accept:application/json", "GET /p Accept:text/xml"]), "j-");
        assert_eq!(ask(&["GET /l X-Page:3", "GET /l X-Page:2", "GET /l X-Page:1"]), "-21");
        assert_eq!(ask(&["GET /e", "GET /e", "GET /e If-None-Match:1"]), "een");
        assert_eq!(index.usage.loose, 0);
    }
}

#[test]
fn a_header_that_differs_for_no_known_reason_is_never_an_exact_match() {
    let recorded = [(0, "GET /a X-Elapsed:12", "a"), (0, "GET /b X-Request-Id:7", "b")];
    let requests =
        |phase| ["GET /a X-Elapsed:15", "GET /a X-Elapsed:16", "GET /b X-Request-Id:8"].map(|line| (phase, line));
    let mut index = index_of(&recorded);
    assert_eq!(bodies(&mut index, &requests(Some(0))), "a-b");
    assert_eq!(index.usage.loose, 2);
    assert_eq!(bodies(&mut index_of(&recorded), &requests(None)), "--b");
}

#[test]
fn a_value_that_the_page_made_up_may_differ_and_one_that_the_site_issued_may_not() {
    let mut index = index_of(&[
        (0, "GET /list", "apple00001 pear000002"),
        (1, "GET /item?id=apple00001", "a"),
        (1, "POST /job?id=made1up1one", "made1up1one"),
        (1, "GET /job/made1up1one", "!"),
    ]);
    let requests = ["GET /item?id=pear000002", "POST /job?id=made2up2two", "GET /job/made2up2two"];
    assert_eq!(bodies(&mut index, &requests.map(|line| (Some(1), line))), "-made2up2two!");
    assert_eq!(index.usage.loose, 2);
}

#[test]
fn a_short_id_that_the_page_made_up_may_differ_once_and_is_then_followed() {
    let recorded = [
        (0, "GET /", "newest,oldest"),
        (1, "GET /open?session=s_fjrp4e", "hello s_fjrp4e"),
        (1, "GET /list?sort=newest", "n"),
        (1, "GET /tile/r_1_col5", "t"),
        (1, "GET /item/123456", "i"),
        (2, "POST /set Session:s_fjrp4e", "set"),
    ];
    for (actions_begun, line) in [
        (Some(1), "GET /list?sort=oldest"),
        (Some(1), "GET /tile/r_2_col5"),
        (Some(1), "GET /item/654321"),
        (Some(1), "GET /open?session=s_fpz1nmx"),
        (Some(2), "GET /open?session=s_fpzqnm"),
        (None, "GET /open?session=s_fpzqnm"),
    ] {
        assert_eq!(bodies(&mut index_of(&recorded), &[(actions_begun, line)]), "-", "{line}");
    }
    let mut index = index_of(&recorded);
    let requests = [
        (Some(1), "GET /open?session=s_fpzqnm"),
        (Some(1), "GET /open?session=s_other1"),
        (Some(3), "POST /set Session:s_fpzqnm"),
    ];
    assert_eq!(bodies(&mut index, &requests), "hello s_fpzqnm-set");
    assert_eq!((index.usage.answered, index.usage.loose), (2, 2));
}

#[test]
fn socket_io_gets_each_message_once_however_often_it_polls() {
    let poll = |version: u8, time: &str| format!("GET /socket.io/?EIO={version}&transport=polling&t={time}&sid=x");
    for (version, expected) in [(4, "42[]6"), (3, "42[]1:6")] {
        let mut index = index_of(&[(0, &poll(version, "Pk3xQ1a"), "42[]")]);
        let again = poll(version, "Pk3xQ9z");
        assert_eq!(bodies(&mut index, &[(Some(0), &again), (Some(0), &again)]), expected);
    }
}

#[test]
fn mediawikis_loader_gets_exactly_the_modules_that_it_asks_for() {
    let [a, b] = ["x.a", "x.b"].map(|name| format!(r#"mw.loader.implement("{name}@1",function(){{}});"#));
    let c = r#"mw.loader.impl(function(){return["@w/c@2",""];});"#;
    let mut index = index_of(&[
        (0, "GET /load.php?lang=ko&modules=x.a%2Cb&version=1", &format!("{a}{b}")),
        (1, "GET /load.php?lang=ko&modules=%40w%2Fc&version=2", c),
    ]);
    let mut ask = |query: &str| bodies(&mut index, &[(Some(1), &format!("GET /load.php?{query}&version=3"))]);
    assert_eq!(ask("lang=ko&modules=x.b"), b);
    assert_eq!(ask("lang=ko&modules=%40w%2Fc%7Cx.a"), format!("{c}\n{a}"));
    assert_eq!([ask("lang=ko&modules=x.a%2Cd"), ask("lang=en&modules=x.b"), ask("lang=ko&modules=")], ["-"; 3]);
    assert_eq!(index.usage.loose, 2);
}

#[test]
fn no_request_makes_the_index_panic() {
    let samples = ["/load.php?modules=x.a%2Cb|c&version=1", "/j?callback=f1&_=1778112001234&id=apple00001"];
    let mut index = index_of(&[(0, &format!("GET {}", samples[0]), r#"mw.loader.implement("x.a@1","");"#)]);
    for path in crate::text::fuzz::damaged(&samples, 500) {
        let mut request = HttpRequest::get(&format!("http://a.test{path}"));
        request.headers.add("X-A", &path);
        let found = index.take(&request, Some(0));
        assert!(found.is_none() || path.contains("load.php"), "{path}");
    }
}
