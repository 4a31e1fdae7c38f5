"""A real proxy, in front of upstreams that record what they get and answer as each request tells them to."""

import http.client
import json
import os
import re
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

PROGRAM = Path(os.environ["FAIRFEED_BUILD"], "fairfeed")


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.answer

    def log_message(self, *words):
        pass

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(Seen(self))
        route = self.path.split("?")[0].rsplit("/", 1)[-1]
        if route.startswith("hold"):
            self.server.go_on.acquire()
        self.server.routes.get(route, Handler.echo)(self)

    def reply(self, body, status=200, headers=()):
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def echo(self):
        self.reply(self.body or b"ok", self.server.status)

    def begin_stream(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def completions(self):
        """A model that writes `max_tokens` words, and counts a token for each word of the prompt."""
        asked = json.loads(self.body)
        words = ["la "] * asked["max_tokens"]
        usage = {"prompt_tokens": len(asked["messages"][0]["content"].split()), "completion_tokens": len(words)}
        usage["total_tokens"] = sum(usage.values())
        common = {"id": "1", "created": 1, "model": asked["model"]}
        if not asked.get("stream"):
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "".join(words)}}
            whole = {**common, "object": "chat.completion", "choices": [choice], "usage": usage}
            return self.reply(json.dumps(whole).encode(), headers=[("Content-Type", "application/json")])
        events = [{"choices": [{"index": 0, "delta": {"content": word}}]} for word in words]
        if asked.get("stream_options", {}).get("include_usage"):
            events.append({"choices": [], "usage": usage})
        self.begin_stream()
        for event in events:
            data = b"data: %s\n\n" % json.dumps({**common, "object": "chat.completion.chunk", **event}).encode()
            self.chunk(data[:20])
            self.chunk(data[20:])
        self.chunk(b"data: [DONE]\n\n")
        self.chunk(b"")


class Seen:
    def __init__(self, handler):
        self.method, self.path, self.headers, self.body = handler.command, handler.path, handler.headers, handler.body
        self.socket = handler.connection

    def has_hung_up(self):
        try:
            return self.socket.recv(1, socket.MSG_DONTWAIT | socket.MSG_PEEK) == b""
        except BlockingIOError:
            return False
        except OSError:
            return True


class Upstream(ThreadingHTTPServer):
    """A path whose last part starts with `hold` waits for `go_on`. One that is in `routes` has that answer."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.routes = {"completions": Handler.completions}
        self.go_on = threading.Semaphore(0)
        self.status = 200
        self.is_started = False

    def start(self):
        self.server_activate()
        self.is_started = True
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def server_close(self):
        if self.is_started:
            self.shutdown()  # or its thread would spin on the closed socket until Python exits
        super().server_close()

    def handle_error(self, request, address):
        pass  # the proxy hangs up on purpose

    def paths(self):
        return [one.path for one in self.seen]


class Proxy:
    def __init__(self, folder, flags):
        self.folder = folder
        self.errors = folder / "errors"
        with self.errors.open("w") as errors:
            command = [PROGRAM, "proxy", "--listen=127.0.0.1:0", "--access-log=access.log", *map(str, flags)]
            self.process = subprocess.Popen(command, cwd=folder, stderr=errors)
        eventually(lambda: "proxying" in self.said() or self.process.poll() is not None)
        self.port = int(re.search(r"proxying \S+:(\d+)|$", self.said())[1] or pytest.fail(self.said()))
        self.threads = ThreadPoolExecutor(200)

    def said(self):
        return self.errors.read_text()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def ask(self, path, body=None, key=None, method=None, headers=None):
        connection = self.connect()
        sent = {**({"Authorization": f"Bearer {key}"} if key else {}), **(headers or {})}
        connection.request(method or ("GET" if body is None else "POST"), path, body, sent)
        reply = connection.getresponse()
        reply.body = reply.read()
        connection.close()
        return reply

    def queue(self, *words, **named):
        """Asks from another thread, and returns once the request waits, runs or has been answered."""
        def count():
            figures = self.metrics()
            return figures["waiting"] + figures["started_total"] + sum(
                value for name, value in figures.items() if name.startswith("requests_total") and '"429"' in name
            )

        before = count()
        future = self.threads.submit(self.ask, *words, **named)
        eventually(lambda: count() > before or future.done())
        return future

    def raw(self, data):
        client = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        client.sendall(data)
        return client

    def metrics(self):
        lines = self.ask("/metrics").body.decode().splitlines()
        pairs = (line.removeprefix("fairfeed_proxy_").rsplit(" ", 1) for line in lines if line[0] != "#")
        return {name: float(value) for name, value in pairs}

    def log(self, count):
        path = self.folder / "access.log"
        eventually(lambda: path.read_text().count("\n") >= count)
        return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def upstreams():
    made = []
    yield lambda: made.append(Upstream()) or made[-1]
    for one in made:
        one.go_on.release(1000)
        one.server_close()


@pytest.fixture
def upstream(upstreams):
    return upstreams().start()


@pytest.fixture
def start(tmp_path, upstream):
    started = []

    def start_one(*flags, slots=1, to=None):
        urls = [f"--upstream={url}" for url in to or [upstream.url]]
        started.append(Proxy(tmp_path, [f"--slots={slots}", *urls, *flags]))
        return started[-1]

    yield start_one
    for proxy in started:
        proxy.process.terminate()
        proxy.process.send_signal(2)
        assert proxy.process.wait() == 0, proxy.said()


@pytest.fixture
def run(tmp_path):
    return lambda *words: subprocess.run([PROGRAM, *words], cwd=tmp_path, text=True, capture_output=True, timeout=60)
