"""The benchmark's pages, and a stand-in model that clicks whatever is painted in the colour that it expects."""

import base64
import io
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image, ImageChops

COLOURS = [(255, 0, 255), (0, 255, 255)]
LATE_SECONDS = 1.5
SWAP = "target.className = target.className == 'c0' ? 'c1' : 'c0'"
SCRIPTS = {
    "in-place": f"target.onclick = () => {{ {SWAP} }}",
    "navigate": "target.onclick = () => { location.search = location.search ? '' : '?next' }",
    "ticking": f"target.onclick = () => {{ {SWAP} }};"
               "setInterval(() => { clock.textContent = Date.now(); fetch('/ping') }, 150)",
    "late": f"target.onclick = () => setTimeout(() => fetch('/slow').then(r => r.text()).then(() => {{ {SWAP} }}), 300)",
}


def page(workload: str, elements: int, colour: int) -> str:
    """A portal's front page: a target, and then headlines of three elements each."""
    style = "".join(f".c{n} {{ background: rgb{rgb} }}" for n, rgb in enumerate(COLOURS))
    news = "".join(f"<div><a href='/item?{n}'>오늘의 주요 뉴스 {n}</a> <span>{n % 60}분 전</span></div>"
                   for n in range(elements // 3))
    return (f"<!doctype html><style>#target {{ width: 240px; height: 64px; border: 0 }} {style}</style>"
            f"<p id=clock>0</p><button id=target class=c{colour}></button>"
            f"<div style='columns: 4; font-size: 13px'>{news}</div><script>{SCRIPTS[workload]}</script>")


@dataclass
class Player:
    """Clicks `steps` times. A screenshot without the colour that the last click should have brought is stale."""

    steps: int
    clicks: int = 0
    stale: int = 0
    seconds: list[float] = field(default_factory=list)
    clicked_at: float | None = None

    def shown(self, picture: bytes, arrived: float) -> dict:
        spot = find(picture, COLOURS[self.clicks % 2])
        if self.clicked_at:
            self.seconds.append(arrived - self.clicked_at)
            self.stale += spot is None
        self.clicked_at = None
        if spot is None:
            return {"action": "wait", "seconds": 1}
        if self.clicks == self.steps:
            return {"action": "answer", "text": "끝"}
        self.clicks += 1
        self.clicked_at = time.monotonic()
        return {"action": "click", "x": spot[0], "y": spot[1]}


def find(picture: bytes, colour: tuple[int, int, int]) -> tuple[int, int] | None:
    small = Image.open(io.BytesIO(picture)).convert("RGB").reduce(8)
    distance = ImageChops.difference(small, Image.new("RGB", small.size, colour)).convert("L")
    box = distance.point(lambda value: 255 * (value < 6)).getbbox()
    return box and ((box[0] + box[2]) * 4, (box[1] + box[3]) * 4)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Stage"

    def do_GET(self) -> None:
        if asked := re.fullmatch(r"/([a-z-]+)/(\d+)(\?next|\?)?", self.path):
            return self.send("text/html; charset=utf-8", page(asked[1], int(asked[2]), int(asked[3] == "?next")))
        if self.path == "/slow":
            time.sleep(LATE_SECONDS - 0.3)
        return self.send("text/plain", "ok")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        arrived = time.monotonic()
        text, image = json.loads(body)["messages"][-1]["content"]
        player = self.server.players[re.findall(r"<(.+?)>", text["text"])[0]]
        action = player.shown(base64.b64decode(image["image_url"]["url"].partition(",")[2]), arrived)
        self.send("application/json", json.dumps({"choices": [{"message": {"content": json.dumps(action)}}]}))

    def send(self, kind: str, text: str) -> None:
        self.send_response(200)
        for name, value in {"Content-Type": kind, "Cache-Control": "no-store", "Content-Length": len(text.encode())}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        pass


class Stage(ThreadingHTTPServer):
    """Serves `/WORKLOAD/ELEMENTS` and, to a POST, the model."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.players: dict[str, Player] = {}
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """Browsers drop connections whenever they like."""
