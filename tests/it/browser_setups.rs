//! Tests other ways to set up the browser: with a proxy, in a window, on a screen of another density, or running
//! already.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::rig::*;

/// Starts a proxy that wants the login `user:se cret` and sends every connection to the site. Returns its address.
fn proxy(rig: &Rig, handshake: impl Fn(&mut TcpStream) -> Option<()> + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = rig.site.port;
    let address = listener.local_addr().unwrap().to_string();
    let serve = move |mut client: TcpStream| {
        handshake(&mut client)?;
        let mut server = TcpStream::connect(("127.0.0.1", site)).ok()?;
        let mut from_client = client.try_clone().ok()?;
        let mut to_server = server.try_clone().ok()?;
        std::thread::spawn(move || std::io::copy(&mut from_client, &mut to_server));
        std::io::copy(&mut server, &mut client).ok()
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(client));
        }
    });
    address
}

/// Reads one message, and answers `yes` if it contains all of `wanted`, and `no` otherwise.
fn exchange(client: &mut TcpStream, wanted: &[&str], yes: &[u8], no: &[u8]) -> Option<()> {
    let mut message = [0; 999];
    let length = client.read(&mut message).ok()?;
    let is_right = wanted.iter().all(|part| String::from_utf8_lossy(&message[..length]).contains(part));
    client.write_all(if is_right { yes } else { no }).ok().filter(|()| is_right)
}

fn http(client: &mut TcpStream) -> Option<()> {
    let wanted = ["CONNECT seoul.invalid:80 HTTP/1.1\r\n", "Proxy-Authorization: Basic dXNlcjpzZSBjcmV0\r\n"];
    exchange(client, &wanted, b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 407 Login\r\n\r\n")
}

fn socks(client: &mut TcpStream) -> Option<()> {
    exchange(client, &["\x05", "\x02"], b"\x05\x02", b"\x05\xff")?;
    exchange(client, &["\x04user\x07se cret"], b"\x01\x00", b"\x01\x01")?;
    exchange(
        client,
        &["\x03\x0dseoul.invalid\x00\x50"],
        b"\x05\x00\x00\x01\0\0\0\0\0\0",
        b"\x05\x04\x00\x01\0\0\0\0\0\0",
    )
}

#[test]
fn public_sites_are_reached_through_a_proxy_whose_failure_is_not_theirs() {
    for (scheme, handshake) in [("http", http as fn(&mut TcpStream) -> _), ("socks5", socks)] {
        let rig = Rig::chromium().page("/", "<img src={outside}/a><a href=done?ok>다음</a>").task(
            "t",
            "http://seoul.invalid/",
            json!([click("다음")]),
        );
        let address = proxy(&rig, handshake);
        let lost = rig.play(&format!("--proxy {scheme}://user:wrong@{address}"));
        assert_eq!(lost.status(), "error");
        assert_has(lost.episode["message"].as_str().unwrap(), &["the proxy", "login"]);

        assert_eq!(rig.play(&format!("--proxy {scheme}://user:se%20cret@{address} --retry")).status(), "answered");
        assert_eq!((rig.received(), rig.outside.requests().len()), (vec!["ok".to_owned()], 0));
        assert_lacks(&std::fs::read_to_string(rig.out().join("run.json")).unwrap(), &["cret"]);
    }
}

#[test]
fn a_site_is_charged_for_a_failed_connection_only_if_other_sites_can_be_reached() {
    let names = ["a", "b", "dead", "c"];
    let mut rig = Rig::headless_shell();
    for name in names {
        rig = rig.task(name, &format!("http://{name}.example/done"), json!([]));
    }
    // The network goes down when the last site is first asked for, and stays down until the test lets it come back.
    let is_down = Arc::new(AtomicBool::new(false));
    let may_come_back = Arc::new(AtomicBool::new(false));
    let is_back = may_come_back.clone();
    let address = proxy(&rig, move |client| {
        let mut request = [0; 999];
        let length = client.read(&mut request).ok()?;
        let request = String::from_utf8_lossy(&request[..length]);
        is_down.fetch_or(request.contains(" c.example"), Ordering::SeqCst);
        let is_cut_off = is_down.load(Ordering::SeqCst) && !is_back.load(Ordering::SeqCst);
        let is_reached = !is_cut_off && !request.contains("dead.example");
        let reply = if is_reached { "HTTP/1.1 200 OK\r\n\r\n" } else { "HTTP/1.1 504 Timeout\r\n\r\n" };
        client.write_all(reply.as_bytes()).ok().filter(|()| is_reached)
    });
    // The proxy takes every connection, so the address is never used. It only keeps the names from being looked up.
    let resolve: String = names.iter().map(|name| format!(" --resolve {name}.example=203.0.113.9")).collect();
    let mut child = rig.spawn(&format!("--proxy http://{address} --pace 0 {resolve}"));
    let mut stderr = StderrLines::of(&mut child);
    assert_has(&stderr.wait_for("The run waits"), &["this machine's network is down"]);
    may_come_back.store(true, Ordering::SeqCst);
    stderr.wait_for("the outage is over");
    assert!(child.wait().unwrap().success());
    let endings =
        names.map(|name| rig.trace(name).episode).map(|episode| json!([episode["status"], episode["attempt"]]));
    assert_eq!(json!(endings), json!([["answered", 1], ["answered", 1], ["unreachable", 1], ["answered", 2]]));
}

#[test]
fn the_user_agent_holds_in_popups_and_frames() {
    let rig = Rig::chromium()
        .one_task("<iframe src={other}/done></iframe><a href=done target=_blank>새 창</a>", json!([click("새 창")]));
    rig.solve_with("--user-agent Research/1.0");
    assert_eq!(rig.received().len(), 2);
    assert!(rig.site.requests().iter().all(|request| request.header("user-agent") == "Research/1.0"));
}

/// After scrolling, a target of ten pixels in each corner is clicked where the picture shows it.
fn corners() -> Rig {
    let page = "<body style=height:3000px>\
        <div id=t style='position:fixed;width:10px;height:10px;background:#f0f'></div><script>
        const corners = ['0 auto auto 0', '0 0 auto auto', 'auto 0 0 auto', 'auto auto 0 0'];
        const next = () => t.style.inset = corners.shift(); next(); \
            t.onclick = () => { fetch('done'); next() }</script>";
    let on_target = json!({"action": "click", "at": "magenta"});
    Rig::chromium()
        .one_task(page, json!([{"action": "scroll", "direction": "down"}, on_target, on_target, on_target, on_target]))
}

#[test]
fn clicks_land_on_a_screen_of_any_density() {
    for ratio in ["1", "1.25", "2"] {
        let rig = corners();
        let (_browser, port) = start_browser(&rig, &[&format!("--force-device-scale-factor={ratio}")]);
        rig.solve_with(&format!("--cdp-url http://127.0.0.1:{port} --viewport 1000x600"));
        assert_eq!(rig.received().len(), 4, "at {ratio}");
    }
}

#[test]
fn a_running_browser_serves_parallel_episodes_and_is_left_running() {
    let mut rig = Rig::chromium();
    let (mut browser, port) = start_browser(&rig, &[]);
    let flags = format!("--cdp-url 127.0.0.1:{port} --jobs 2 --user-agent Research/1.0");
    rig = rig.page("/", "<img src={outside}/a><a href=done target=_blank>새 창</a>");
    rig = rig.tasks(["a", "b", "c"], "{site}/", json!([click("새 창")]));
    assert_eq!(rig.solve_with(&flags).paths(), ["/", "/done"]);
    assert_eq!((rig.report()["outcomes"]["answered"].as_u64(), rig.outside.requests().len()), (Some(3), 0));
    let first = &rig.site.requests()[0];
    assert_eq!((first.header("user-agent"), &first.header("accept-language")[..5]), ("Research/1.0", "ko-KR"));
    assert!(browser.0.try_wait().unwrap().is_none());
}

#[test]
fn a_browser_that_cannot_reach_the_gate_is_still_guarded() {
    let rig = Rig::chromium();
    let outside = format!("http://localhost:{}", rig.outside.port);
    let page = format!(
        "<img src={outside}/a><script>fetch('{outside}/b')</script><a href={outside}/c>밖</a><a href=done?in>안</a>"
    );
    let rig = rig.page("/", page).task("t", "{other}/", json!([click("밖"), click("안")]));
    // To this browser, as to one on another machine, gilnun's 127.0.0.1 leads nowhere.
    let (_browser, port) = start_browser(&rig, &["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"]);
    let flags = format!("--cdp-url 127.0.0.1:{port}");
    assert_has(&rig.run(&flags).exits(0).stderr, &["another machine", "WebSockets"]);
    assert_eq!((rig.received(), rig.outside.requests().len()), (vec!["in".to_owned()], 0));
    rig.exec(&format!("run practice --model reference {flags}")).fails(1, &["practice sites"]);
}

/// On other systems this test would open windows on the developer's own screen.
#[cfg(target_os = "linux")]
#[test]
fn a_headed_browser_works_on_a_display_and_asks_for_one_without() {
    let rig = corners();
    let mut headed = rig.run_command("--headed");
    // CHROME may name the headless shell, which has no windows.
    CommandOutput::of(headed.env_remove("CHROME").env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY"))
        .fails(2, &["needs a display"]);
    let mut on_display = Command::new("xvfb-run");
    on_display.arg("--auto-servernum").arg(headed.get_program()).args(headed.get_args()).current_dir(&rig.folder);
    on_display
        .envs(headed.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .env_remove("CHROME")
        .env_remove("WAYLAND_DISPLAY");
    CommandOutput::of(&mut on_display).exits(0);
    assert_eq!(rig.received().len(), 4);
    assert_lacks(rig.site.requests()[0].header("user-agent"), &["Headless"]);
}
