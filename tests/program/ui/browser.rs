//! Headless Chromium, driven through WebDriver.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;

use itertools::Itertools;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Running, http};
use crate::ports::free_port;
use crate::support::{Run, eventually};

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const TAB: &str = "\u{e004}";

pub struct Browser {
    address: String,
    session: String,
    _driver: Running,
    _home: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        Self::at_home(tempfile::tempdir().unwrap())
    }

    /// A browser whose user has added a certificate authority, given as a PEM file.
    pub fn trusting(authority: &Path) -> Self {
        let home = tempfile::tempdir().unwrap();
        let store = home.path().join(".pki/nssdb");
        fs::create_dir_all(&store).unwrap();
        let certutil = |args: &[&str]| {
            Run::of(Command::new("certutil").arg("-d").arg(format!("sql:{}", store.display())).args(args))
                .ok()
        };
        certutil(&["-N", "--empty-password"]);
        certutil(&["-A", "-t", "C,,", "-n", "test", "-i", authority.to_str().unwrap()]);
        Self::at_home(home)
    }

    fn at_home(home: TempDir) -> Self {
        let mut command = Command::new("chromedriver");
        command.env("HOME", home.path());
        // Given port 0, it picks one that is free for IPv6, and ends if that is taken for IPv4.
        let port = free_port();
        let spawned =
            command.arg(format!("--port={port}")).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut driver = Running(spawned.expect("chromedriver is on PATH"));
        let mut lines = BufReader::new(driver.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let has_started = |line: &String| line.contains("started successfully");
        let said = lines.by_ref().take_while_inclusive(|line| !has_started(line)).collect_vec();
        assert!(said.iter().any(has_started), "chromedriver ended: {said:?}");
        thread::spawn(move || lines.count());

        let args = [
            "--headless",
            // Chromium has no sandbox for root, as whom CI runs.
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            &format!("--user-data-dir={}", home.path().join("profile").display()),
        ];
        let wanted = json!({
            "goog:chromeOptions": { "args": args },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        });
        let address = format!("127.0.0.1:{port}");
        let mut browser = Self { address, session: "/session".into(), _driver: driver, _home: home };
        let created = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } })).unwrap();
        browser.session = format!("/session/{}", created["sessionId"].as_str().unwrap());
        let screen = json!({ "width": 1280, "height": 720, "deviceScaleFactor": 1, "mobile": false });
        let resize = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen });
        browser.post("/goog/cdp/execute", resize).unwrap();
        browser
    }

    /// Loads the page anew, even where only the fragment differs.
    pub fn open(&self, url: &str) {
        for url in ["about:blank", url] {
            self.post("/url", json!({ "url": url })).unwrap();
        }
    }

    pub fn back(&self) {
        self.post("/back", json!({})).unwrap();
    }

    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] })).unwrap()
    }

    /// Waits for a rendered element that matches `selector` and holds `text`.
    #[track_caller]
    pub fn sees(&self, selector: &str, text: &str) {
        self.until(&format!("{} !== undefined", find(selector, text)));
    }

    /// As [`Self::sees`], and nothing need be scrolled to see it.
    #[track_caller]
    pub fn sees_on_screen(&self, selector: &str, text: &str) {
        self.until(&format!("({IS_ON_SCREEN})({})", find(selector, text)));
    }

    /// Waits until the elements that match `selector` have these texts, and there is no other.
    #[track_caller]
    pub fn lists(&self, selector: &str, texts: &[impl AsRef<str>]) {
        let texts = json!(texts.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        let shown = format!("{}.map(it => it.textContent)", all(selector));
        self.until(&format!("JSON.stringify({shown}) === JSON.stringify({texts})"));
    }

    #[track_caller]
    pub fn counts(&self, selector: &str, count: usize) {
        self.until(&format!("{}.length === {count}", all(selector)));
    }

    #[track_caller]
    pub fn until(&self, condition: &str) {
        eventually(condition, || (self.eval(condition) == true).then_some(()));
    }

    /// Waits until a pointer could reach the element. That and the click are one script, since an answer
    /// that came between them could move something else under the pointer.
    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) {
        let click = format!(
            "it => {{
                it?.scrollIntoView({{ block: 'center' }});
                if (!({IS_ON_SCREEN})(it)) return false;
                it.focus();
                it.click();
                return true;
            }}"
        );
        self.until(&format!("({click})({})", find(selector, text)));
    }

    /// Presses the pointer at the first offset from the element's middle, and lets go at the second.
    pub fn drag(&self, selector: &str, from: i64, to: i64) {
        self.sees(selector, "");
        let area = self.eval(&format!("document.querySelector({}).getBoundingClientRect()", json!(selector)));
        let middle =
            |start: &str, end: &str| (area[start].as_f64().unwrap() + area[end].as_f64().unwrap()) as i64 / 2;
        let x = middle("left", "right");
        let y = middle("top", "bottom");
        let over = |offset: i64| json!({ "type": "pointerMove", "x": x + offset, "y": y });
        let button = |action| json!({ "type": action, "button": 0 });
        self.act("pointer", vec![over(from), button("pointerDown"), over(to), button("pointerUp")]);
    }

    pub fn press(&self, keys: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|action| json!({ "type": action, "value": key }));
        self.act("key", keys.chars().flat_map(stroke).collect());
    }

    /// No exception, and no breach of the security policy, since this was last asked.
    #[track_caller]
    pub fn assert_no_errors(&self) {
        let log = self.post("/se/log", json!({ "type": "browser" })).unwrap();
        assert!(log.as_array().unwrap().iter().all(|entry| entry["source"] == "network"), "{log}");
    }

    fn act(&self, device: &str, actions: Vec<Value>) {
        self.post("/actions", json!({ "actions": [{ "type": device, "id": device, "actions": actions }] }))
            .unwrap();
    }

    fn post(&self, path: &str, body: Value) -> Result<Value, String> {
        self.send("POST", path, &body.to_string())
    }

    fn send(&self, method: &str, path: &str, body: &str) -> Result<Value, String> {
        let Self { address, session, .. } = self;
        let reply = http(address, &format!("{method} {session}{path}"), &[format!("Host: {address}")], body);
        if reply.code == 200 { Ok(reply.expect(200)["value"].take()) } else { Err(reply.body) }
    }
}

const IS_ON_SCREEN: &str = "it => {
    const box = it?.getBoundingClientRect();
    return Boolean(it?.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)));
}";

fn all(selector: &str) -> String {
    format!("[...document.querySelectorAll({})].filter(it => it.checkVisibility())", json!(selector))
}

fn find(selector: &str, text: &str) -> String {
    format!("{}.find(it => it.textContent.includes({}))", all(selector), json!(text))
}

impl Drop for Browser {
    fn drop(&mut self) {
        if thread::panicking() {
            let text =
                self.post("/execute/sync", json!({ "script": "return document.body.innerText", "args": [] }));
            eprintln!(
                "the page: {text:?}\nits errors: {:?}",
                self.post("/se/log", json!({ "type": "browser" }))
            );
        }
        let _ = self.send("DELETE", "", "");
    }
}
