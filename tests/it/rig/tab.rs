//! A browser tab that a test works with the keyboard and the mouse, as a person would.

use chromiumoxide::Connection;
use chromiumoxide::types::{CdpJsonEventMessage, Message};
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::server::RUNTIME;
use super::{ChildGuard, Rig, start_browser, wait_until};

pub struct Tab {
    connection: Mutex<Connection<CdpJsonEventMessage>>,
    /// If this is set, keys arrive as they do while the Korean input method is on.
    pub is_hangul: bool,
    _browser: ChildGuard,
}

impl Tab {
    pub fn open(rig: &Rig, language: &str, url: &str) -> Self {
        let (_browser, port) = start_browser(rig, &["--window-size=1280,800", &format!("--accept-lang={language}")]);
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
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        self.call("Runtime.evaluate", params)["result"]["value"].take()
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

    /// Waits until the view is ready and the selected element has this text.
    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) -> &Self {
        let is_ready = || {
            self.eval(&format!(
                "!!document.querySelector({}) && !document.querySelector('main').inert",
                json!(selector)
            )) == true
        };
        wait_until(&format!("{selector} says {text:?}"), || is_ready() && self.text(selector).contains(text));
        self
    }

    /// Presses keys by their codes, such as `KeyS` or `Shift+Digit4`, separated by spaces.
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
                let event = json!({
                    "type": kind, "code": code, "key": key, "windowsVirtualKeyCode": number,
                    "text": text, "modifiers": modifiers,
                });
                self.call("Input.dispatchKeyEvent", event);
            }
        }
        self
    }

    pub fn type_text(&self, text: &str) -> &Self {
        self.call("Input.insertText", json!({"text": text}));
        self
    }

    /// Types a syllable with the input method, and leaves it unfinished.
    pub fn compose(&self, text: &str) -> &Self {
        self.call("Input.imeSetComposition", json!({"text": text, "selectionStart": 1, "selectionEnd": 1}));
        self
    }

    #[track_caller]
    pub fn click(&self, selector: &str) -> &Self {
        self.wait_for(selector, "");
        let place = format!(
            "{{ const found = document.querySelector({}); found.scrollIntoView({{block: 'nearest'}});
                const box = found.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}",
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
        self.wait_for("#name", "").type_text(name);
        if is_lead {
            self.click("#lead");
        }
        self.press("Enter").wait_for(".who", name)
    }
}
