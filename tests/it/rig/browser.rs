//! A Chromium of the test's own, and a tab in it that is worked as a person would.

use std::path::PathBuf;
use std::process::Command;

use chromiumoxide::Connection;
use chromiumoxide::types::{CdpJsonEventMessage, Message};
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::server::RUNTIME;
use super::{Ran, Rig, Started, wait_until};

/// Files of tests that need episodes, and are not about what the browser does in them.
const NOT_ABOUT_THE_BROWSER: &str = "audit configs costs dialects exchange fleet formats grading guests items judging \
    labels models prompts providers questions reports review_app review_server search_providers shards sharing synth";

/// The headless shell, which starts in half the time, if it is installed and will do for the test under way.
pub fn quicker() -> Option<PathBuf> {
    let test = std::thread::current();
    let (file, _) = test.name()?.split_once("::")?;
    let will_do = NOT_ABOUT_THE_BROWSER.split(' ').any(|name| name == file) && std::env::var_os("CHROME").is_none();
    which::which("chromium-headless-shell").ok().filter(|_| will_do)
}

/// Starts the browser that gilnun would use, with these flags, and gives its DevTools port.
pub fn running_browser(rig: &Rig, flags: &[&str]) -> (Started, String) {
    let doctor = Ran::of(&mut rig.gilnun("doctor")).stdout;
    let (program, profile) = (
        doctor.lines().next().unwrap().split_once(" at ").unwrap().1,
        tempfile::tempdir_in(&rig.folder).unwrap().keep(),
    );
    let browser = Started::new(
        Command::new(program)
            .args(["--headless", "--remote-debugging-port=0", "--disable-background-networking", "--no-first-run"])
            .args([
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--disable-features=AutofillServerCommunication",
            ])
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.display()))
            .args(flags)
            .arg("about:blank")
            .env("TMPDIR", rig.folder.path()),
    );
    let port =
        || Some(std::fs::read_to_string(profile.join("DevToolsActivePort")).ok()?.split_once('\n')?.0.to_owned());
    wait_until("the browser listens", || port().is_some());
    (browser, port().unwrap())
}

pub struct Tab {
    connection: Mutex<Connection<CdpJsonEventMessage>>,
    /// Keys arrive as they do while the Korean input method is on.
    pub is_hangul: bool,
    _browser: Started,
}

impl Tab {
    pub fn open(rig: &Rig, language: &str, url: &str) -> Self {
        let (_browser, port) = running_browser(rig, &["--window-size=1280,800", &format!("--accept-lang={language}")]);
        let socket = || {
            let client = reqwest::Client::builder().no_proxy().build().unwrap();
            let list = async {
                client.get(format!("http://127.0.0.1:{port}/json/list")).send().await?.json::<Vec<Value>>().await
            };
            let page = RUNTIME.block_on(list).ok()?.into_iter().find(|target| target["type"] == "page")?;
            Some(page["webSocketDebuggerUrl"].as_str()?.to_owned())
        };
        wait_until("it has a tab", || socket().is_some());
        let connection = Mutex::new(RUNTIME.block_on(Connection::connect(socket().unwrap())).unwrap());
        let tab = Self { connection, is_hangul: language == "ko", _browser };
        tab.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        tab.go(url);
        tab
    }

    fn call(&self, method: &'static str, params: Value) -> Value {
        let mut connection = self.connection.lock();
        let id = connection.submit_command(method.into(), None, params).unwrap();
        RUNTIME.block_on(async {
            loop {
                if let Ok(Message::Response(reply)) = connection.next().await.unwrap()
                    && reply.id == id
                {
                    return reply.result.unwrap_or_default();
                }
            }
        })
    }

    pub fn eval(&self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true, "awaitPromise": true}))["result"]["value"].take()
    }

    pub fn go(&self, url: &str) {
        self.eval("document.body.replaceChildren()");
        self.call("Page.navigate", json!({"url": url}));
    }

    pub fn text(&self, selector: &str) -> String {
        self.eval(&format!("document.querySelector({})?.innerText", json!(selector)))
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    pub fn url(&self) -> String {
        self.eval("location.href").as_str().unwrap().to_owned()
    }

    /// Waits until the view is ready and that part of it has this text.
    #[track_caller]
    pub fn sees(&self, selector: &str, text: &str) -> &Self {
        let is_ready = || {
            self.eval(&format!(
                "!!document.querySelector({}) && !document.querySelector('main').inert",
                json!(selector)
            )) == true
        };
        wait_until(&format!("{selector} says {text:?}"), || is_ready() && self.text(selector).contains(text));
        self
    }

    /// Codes such as `KeyS` or `Shift+Digit4`, parted by spaces.
    pub fn press(&self, codes: &str) -> &Self {
        for chord in codes.split(' ') {
            let (code, modifiers) = chord.strip_prefix("Shift+").map_or((chord, 0), |code| (code, 8));
            let is_letter = code.starts_with("Key") || code.starts_with("Digit");
            let (key, number, text) = match code {
                "Enter" => ("Enter", 13, "\r"),
                "Escape" => ("Escape", 27, ""),
                _ if is_letter && self.is_hangul => ("Process", 229, ""),
                _ => (code, 0, ""),
            };
            for (kind, text) in [("keyDown", text), ("keyUp", "")] {
                let event = json!({"type": kind, "code": code, "key": key, "windowsVirtualKeyCode": number, "text": text, "modifiers": modifiers});
                self.call("Input.dispatchKeyEvent", event);
            }
        }
        self
    }

    pub fn type_text(&self, text: &str) -> &Self {
        self.call("Input.insertText", json!({"text": text}));
        self
    }

    /// Leaves a syllable unfinished.
    pub fn compose(&self, text: &str) -> &Self {
        self.call("Input.imeSetComposition", json!({"text": text, "selectionStart": 1, "selectionEnd": 1}));
        self
    }

    #[track_caller]
    pub fn click(&self, selector: &str) -> &Self {
        self.sees(selector, "");
        let place = format!(
            "{{ const found = document.querySelector({}); found.scrollIntoView({{block: 'nearest'}}); const box = found.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector)
        );
        let point = self.eval(&place);
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1}),
            );
        }
        self
    }

    pub fn sign_in(&self, name: &str, is_lead: bool) -> &Self {
        self.sees("#name", "").type_text(name);
        if is_lead {
            self.click("#lead");
        }
        self.press("Enter").sees(".who", name)
    }
}
