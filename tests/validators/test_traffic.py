"""Exported traffic, read by pywb, Playwright and WebArena-Verified while the site itself is gone."""

import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from webarena_verified.types.tracing import NetworkTrace

SESSION = "k3j4h5g6f7d8s9a0q1w2"
STYLE = b"p { color: navy }" + b" " * 600
SCRIPT = """
const form = new FormData;
form.set('q', '우산 둘');
const asJson = body => ({body: JSON.stringify(body), headers: {'content-type': 'application/json'}});
const posts = [
  {body: new URLSearchParams({q: '사과', n: '1 2#3'})},
  {body: new URLSearchParams({q: '배'})},
  asJson({item: [{id: 1}, {id: 2}], name: '감 하나', on: true}),
  asJson({item: [{id: 3}]}),
  {body: new Uint8Array([0, 200, 255])},
  {body: 'plain text'},
];
const replies = posts.map(post => fetch('/echo', {method: 'POST', ...post}));
fetch('/echo?multipart', {method: 'POST', body: form});
fetch('/경로/A%20b/?Z=1&a=%BC%AD&a&m=%2541');
Promise.all(replies.map(async reply => (await reply).text())).then(texts => out.textContent = texts.join(' '));
"""
START = f"""<!doctype html><meta charset=utf-8><title>첫 쪽</title><link rel=stylesheet href=a.css>
<form method=post action=order><input name=item value=umbrella type=hidden><button>주문</button></form>
<p id=out></p><script>{SCRIPT}</script>"""
END = "<!doctype html><title>끝</title><link rel=stylesheet href=b.css><p>주문 완료 똠"


class Site(BaseHTTPRequestHandler):
    def reply(self, body, content_type="text/plain", status=200, headers=()):
        self.send_response(status)
        for name, value in [("Content-Type", content_type), ("Content-Length", len(body)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        if self.path == "/":
            self.reply(START.encode(), "text/html", headers=[("Set-Cookie", f"session={SESSION}")])
        elif self.path == "/done":
            self.reply(END.encode("cp949"), "text/html; charset=euc-kr")
        elif self.path.endswith(".css"):
            self.reply(STYLE, "text/css")
        else:
            self.reply(b"other")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/order":
            self.reply(b"", status=303, headers=[("Location", "/done")])
        else:
            self.reply(body.hex().encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(gilnun, folder):
    """Records two episodes in `shop`, and returns the address of their site, which has then stopped."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever).start()
        address = f"http://127.0.0.1:{server.server_port}"
        solution = [{"action": "click", "on": "주문"}, {"action": "answer", "text": "했습니다"}]
        tasks = [{"id": name, "instruction": "주문해 줘", "start_url": address, "solution": solution} for name in "ab"]
        (folder / "shop.json").write_text(json.dumps(tasks))
        try:
            gilnun("run shop.json --model reference --allow-commit --out shop")
        finally:
            server.shutdown()
    return address


@pytest.fixture(scope="module")
def package(site, gilnun, folder):
    gilnun("export shop --format wacz --out shop.wacz")
    return folder / "shop.wacz"


def pywb(command, *arguments, cwd):
    program = Path(sys.executable).with_name(command)
    return subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True, check=True).stdout


def test_pywb_computes_the_same_index(package, tmp_path):
    with zipfile.ZipFile(package) as files:
        files.extractall(tmp_path)

    def entries(index):
        lines = [line.split(" ", 2) for line in index.splitlines()]
        return [(key, time, json.loads(fields)["offset"], json.loads(fields)["length"]) for key, time, fields in lines]

    theirs = entries(pywb("cdx-indexer", "--cdxj", "--sort", "--postappend", "archive/data.warc.gz", cwd=tmp_path))
    ours = entries((tmp_path / "indexes/index.cdx").read_text())
    assert len(ours) >= 26
    assert sorted(ours) == sorted(theirs)
    assert [key for key, *_ in ours] == [key for key, *_ in theirs]


def test_pywb_serves_each_request_its_own_response(site, package, tmp_path):
    pywb("wb-manager", "init", "shop", cwd=tmp_path)
    pywb("wb-manager", "add", "--unpack-wacz", "shop", package, cwd=tmp_path)
    requests = [
        ["GET", "/done", "", ""],
        ["GET", "/b.css", "", ""],
        ["GET", "/", "", ""],
        ["POST", "/echo", "application/x-www-form-urlencoded;charset=UTF-8", "q=%EB%B0%B0"],
        ["POST", "/echo", "application/json", '{"item":[{"id":3}]}'],
        ["POST", "/echo", "text/plain;charset=UTF-8", "plain text"],
    ]
    # pywb changes Python's sockets when it is imported, so it gets a process of its own.
    client = Path(__file__).with_name("pywb_client.py")
    replies = json.loads(
        pywb("python", client, f"/shop/2id_/{site}", json.dumps(requests), cwd=tmp_path).splitlines()[-1]
    )
    end, style, start, *echoes = [bytes.fromhex(reply) for reply in replies]
    assert (end, style, start) == (END.encode("cp949"), STYLE, START.encode())
    assert echoes == [body.encode().hex().encode() for *_, body in requests[3:]]


def test_playwright_plays_the_episode_from_its_har(site, gilnun, folder):
    gilnun("export shop --format har --only a --out a.har")
    assert SESSION not in (folder / "a.har").read_text()
    steps = (folder / "shop/episodes/a/steps.jsonl").read_text().splitlines()
    recorded_text = json.loads(steps[0])["observation"]["scene"]["lines"][-1]["text"]
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    program = os.environ.get("CHROME") or shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags, chromium_sandbox=os.geteuid() != 0)
        page = browser.new_page()
        page.route_from_har(folder / "a.har")
        page.goto(site)
        assert page.wait_for_selector("#out:not(:empty)").inner_text().startswith(recorded_text[:200])
        page.goto(f"{site}/done")
        assert page.inner_text("p") == "주문 완료 똠"


def test_webarena_verified_finds_the_navigations_and_the_order(site, gilnun, folder):
    gilnun("export shop --format har --out hars")
    events = NetworkTrace.from_har(folder / "hars/b/network.har").evaluation_events
    assert [event.url_path for event in events if event.is_navigation_event] == ["/", "/done"]
    [order] = [event for event in events if event.url_path == "/order"]
    assert (order.post_data, order.redirect_url, order.referer) == ({"item": "umbrella"}, f"{site}/done", f"{site}/")
    assert {"q": "우산 둘"} in [event.post_data for event in events]
