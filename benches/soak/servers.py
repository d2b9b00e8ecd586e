"""The site, and stand-ins for the model, the judge and the search. They keep their own account of what they served."""

import json
import random
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from cases import GOLD

BAD_REPLY_SHARE = 0.02
CONTEXT_BYTES = 60_000
OUTPUT_TOKENS = 20
# Each reply states another number of input tokens, from this one up, so that its line in a ledger can be found.
FIRST_SERIAL = 20_000
LARGE = "style='position: fixed; left: 0; top: 0; width: 300px; height: 100px'"
CLICK = {"action": "click", "x": 20, "y": 20}
GIVE_UP = {"action": "give_up", "text": "안 됨"}
DONE = {"action": "answer", "text": "끝"}


@dataclass
class Reply:
    body: str
    status: int = 200
    content_type: str = "text/html; charset=utf-8"
    headers: dict[str, str] = field(default_factory=dict)


def as_json(value: object, status: int = 200) -> Reply:
    return Reply(json.dumps(value, ensure_ascii=False), status, "application/json")


# `None` closes the connection with no reply.
FAILURES: dict[str, Reply | None] = {
    "503": as_json({"error": {"message": "overloaded"}}, 503),
    "closed connection": None,
    "429": Reply('{"error": {"message": "slow down"}}', 429, "application/json", {"Retry-After": "2"}),
    "gateway's 502": Reply("<h1>Bad Gateway</h1> Check your credit balance", 502),
    "gateway's 404": Reply("<h1>The tunnel is offline</h1>", 404),
    "gateway's 403": Reply("<h1>Attention Required!</h1>", 403),
}
TEMPORARY_FAILURES = ["503", "closed connection", "429", "gateway's 502"]


def site_page(path: str, query: str, cookie: str) -> Reply:
    _, name, task_id = [*path.split("/"), ""][:3]
    kind = task_id.partition("-")[0]
    if name == "shop" and kind == "banned":
        return Reply("접속이 차단되었습니다", 403)
    if name == "invented" or (name, kind) in [("shop", "down"), ("cart", "breaks")]:
        return Reply(f"<a href=?again {LARGE}>다시 시도</a>", 500)
    if name == "shop":
        cart = {"Set-Cookie": f"item={task_id}; Path=/"}
        return Reply(f"<a href=/cart/{task_id} {LARGE}>장바구니</a>", headers=cart)
    if name == "cart":
        return Reply(f"담긴 것: {cookie}")
    if name == "find":
        return Reply(f"{parse_qs(query)['q'][0]} 검색 결과가 없습니다")
    return Reply("없음", 404)


def site_move(kind: str, step: int) -> str:
    moves: dict[str, list[object]] = {
        "buys": [CLICK, DONE],
        "claims": [DONE],
        "invents": [{"action": "goto", "url": "/invented"}, CLICK, GIVE_UP],
        "echoes": [{"action": "goto", "url": "/find?q=access+denied"}, GIVE_UP],
        "breaks": [CLICK, GIVE_UP],
    }
    return json.dumps(moves[kind][step - 1]) if kind in moves else "음..."


def question_turn(kind: str, has_searched: bool) -> dict[str, Any]:
    if has_searched:
        answer = {"knows": GOLD, "rewords": "양양의 그 절", "errs": "다른 절"}[kind]
        return {"content": f"Exact Answer: {answer}"}
    call = {"id": "1", "type": "function", "function": {"name": "search_web", "arguments": '{"query": "절"}'}}
    return {"content": "길고 긴 말 " * 8000 if kind == "rambles" else None, "tool_calls": [call]}


class Servers(ThreadingHTTPServer):
    request_queue_size = 256
    daemon_threads = True

    def __init__(self, seed: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.rng = random.Random(seed)
        self.lock = threading.Lock()
        # The failure that each service is giving to every request, during an outage.
        self.outages: dict[str, str] = {}
        self.seconds_for_a_reply = 0.1
        self.tasks_begun: set[str] = set()
        # The serial number of every reply that a provider would charge for.
        self.served: list[int] = []
        self.bad_replies = 0
        self.next_serial = FIRST_SERIAL
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self) -> None:
        """Begins the account of another suite."""
        self.tasks_begun.clear()
        self.served.clear()
        self.bad_replies = 0

    @contextmanager
    def replying_slowly(self) -> Iterator[None]:
        """Keeps the jobs that a long fault spares from using up the tasks."""
        usual, self.seconds_for_a_reply = self.seconds_for_a_reply, 2.0
        yield
        self.seconds_for_a_reply = usual

    def failure(self, service: str) -> str | None:
        """Returns the name of the failure that this request meets, if it meets one."""
        if service in self.outages:
            return self.outages[service]
        with self.lock:
            if self.rng.random() >= BAD_REPLY_SHARE:
                return None
            self.bad_replies += 1
            return self.rng.choice([*TEMPORARY_FAILURES, "cut off"])

    def charge(self, message: dict[str, Any]) -> Reply:
        with self.lock:
            serial = self.next_serial
            self.next_serial += 1
            self.served.append(serial)
        output_tokens = OUTPUT_TOKENS + len(message["content"] or "")
        usage = {"prompt_tokens": serial, "completion_tokens": output_tokens}
        return as_json({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})

    def complete(self, service: str, request: str) -> Reply:
        named = re.search(r"<(([a-z]+)-\d+)>", request)
        if not named:
            return self.charge({"content": "OK"})
        task_id, kind = named.groups()
        self.tasks_begun.add(task_id)
        if service == "judge":
            return self.charge({"content": json.dumps({"explanation": "비교함", "correct": kind == "rewords"})})
        if kind == "firewalled":
            return Reply("<h1>Sorry, you have been blocked</h1>", 403)
        if step := re.search(r"This is step (\d+)", request):
            return self.charge({"content": site_move(kind, int(step[1]))})
        if len(request.encode()) > CONTEXT_BYTES:
            return as_json({"error": {"code": "context_length_exceeded", "message": "too long"}}, 400)
        return self.charge(question_turn(kind, has_searched='"role":"tool"' in request))

    def handle_error(self, *_: object) -> None:
        """Clients are killed in the middle of their requests."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Servers

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        if address.path == "/search":
            results = {"results": [{"title": "절", "url": "http://pages.test/", "content": "credit balance"}]}
            self.send_or_fail(as_json(results), self.server.failure("search"))
            return
        if address.path.startswith("/shop/"):
            self.server.tasks_begun.add(address.path.removeprefix("/shop/"))
        time.sleep(0.05)
        self.send(site_page(address.path, address.query, self.headers.get("Cookie", "")))

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        request = self.rfile.read(length)
        service = self.path.split("/")[1]
        failure = self.server.failure(service)
        if len(request) < length or failure in FAILURES:
            self.send(FAILURES.get(failure or ""))
            return
        reply = self.server.complete(service, request.decode())
        time.sleep(self.server.seconds_for_a_reply)
        self.send_or_fail(reply, failure if reply.status == 200 else None)

    def send_or_fail(self, reply: Reply, failure: str | None) -> None:
        if failure == "cut off":
            self.send(Reply(reply.body[:40], content_type=reply.content_type))
        else:
            self.send(FAILURES[failure] if failure else reply)

    def send(self, reply: Reply | None) -> None:
        if reply is None:
            self.close_connection = True
            return
        body = reply.body.encode()
        self.send_response(reply.status)
        headers = {"Content-Type": reply.content_type, "Content-Length": str(len(body)), "Cache-Control": "no-store"}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
