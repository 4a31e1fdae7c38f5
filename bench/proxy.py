"""`fairfeed proxy` beside nginx, with many requests waiting, and on a trace. It takes the program and the trace."""

import asyncio
import contextlib
import csv
import json
import os
import re
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

PROGRAM, TRACE = sys.argv[1], Path(sys.argv[2])
CORES = sorted(os.sched_getaffinity(0))
PROXY_CORE, OTHER_CORE = str(CORES[0]), str(CORES[-1])
SPEED_UP = 20
TOKENS_A_SECOND = 25

NGINX = """daemon off; master_process off; pid {folder}/pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
  access_log off; keepalive_requests 100000000; client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  upstream origin {{ server 127.0.0.1:{origin}; keepalive 64; keepalive_requests 100000000; }}
  server {{ listen 127.0.0.1:{port}; location / {{ {answer} }} }}
}}"""
PASS_ON = 'proxy_pass http://origin; proxy_http_version 1.1; proxy_set_header Connection "";'


def show(what: str, value: float, goal: str = "", is_met: bool = True) -> None:
    verdict = f"goal {goal}: {'met' if is_met else 'MISSED'}" if goal else ""
    print(f"  {what:<56}{value:>10,.{0 if value >= 100 else 3}f}  {verdict}", flush=True)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def serving(command: list[str], port: int, core: str) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(["taskset", "-c", core, *command], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def nginx(answer: str, origin: int, core: str) -> Iterator[int]:
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "nginx.conf")
        config.write_text(NGINX.format(folder=folder, origin=origin, port=port, answer=answer))
        with serving(["/usr/sbin/nginx", "-e", "stderr", "-c", str(config)], port, core):
            yield port


@contextlib.contextmanager
def proxy(origin: int, *flags: str) -> Iterator[tuple[int, int]]:
    """Gives its port and its process's id."""
    port = free_port()
    command = [PROGRAM, "proxy", f"--listen=127.0.0.1:{port}", f"--upstream=http://127.0.0.1:{origin}", *flags]
    with serving(command, port, PROXY_CORE) as process:
        yield port, process.pid


def wrk(port: int, connections: int) -> tuple[float, float]:
    """Returns the requests a second, and the 99th percentile of their time in milliseconds."""
    printed = subprocess.check_output([
        "taskset", "-c", OTHER_CORE, "wrk", "-t1", f"-c{connections}", "-d3s", "--latency",
        "-HAuthorization: Bearer key", f"http://127.0.0.1:{port}/",
    ], text=True)
    found = re.search(r"99%\s+([\d.]+)(us|ms|s).*Requests/sec:\s+([\d.]+)", printed, re.DOTALL)
    if not found or "Non-2xx" in printed or "Socket errors" in printed:
        raise RuntimeError(printed)
    return float(found[3]), float(found[1]) * {"us": 1e-3, "ms": 1, "s": 1e3}[found[2]]


def beside_nginx() -> None:
    print("\nA proxy on one core; wrk and the upstream, which is another nginx, share the other")
    with nginx('return 200 "ok";', 1, OTHER_CORE) as origin, nginx(PASS_ON, origin, PROXY_CORE) as peer:
        with proxy(origin, "--slots=64") as (ours, _):
            rates = [[wrk(port, 64)[0] for port in (peer, ours)] for _ in range(5)]
            times = [[wrk(port, 1)[1] for port in (origin, peer, ours)] for _ in range(3)]
    theirs, own = (statistics.median(column) for column in zip(*rates))
    show("nginx, requests a second on 64 connections", theirs)
    show("fairfeed proxy", own)
    show("  over nginx", own / theirs, "at least 0.5", own / theirs >= 0.5)
    direct, by_peer, by_ours = (statistics.median(column) for column in zip(*times))
    show("ms that nginx adds at p99, on one connection", by_peer - direct)
    show("ms that fairfeed proxy adds", by_ours - direct, "under 1", by_ours - direct < 1)


def many_waiting() -> None:
    print("\n10,000 waiting requests of 4 kB from 1,000 users, on connections that have each been used before")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with socket.create_server(("127.0.0.1", 0)) as silent, contextlib.ExitStack() as clients:
        with proxy(silent.getsockname()[1], "--slots=1", "--charge=tokens") as (port, pid):
            for number in range(10_001):
                client = clients.enter_context(socket.create_connection(("127.0.0.1", port)))
                client.sendall(b"HEAD /metrics HTTP/1.1\r\nHost: a\r\n\r\n")
                client.recv(1_000)
                head = f"POST / HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {number % 1_000}\r\nContent-Length: 4000"
                client.sendall(head.encode() + b"\r\n\r\n" + b"x" * 4_000)
            time.sleep(1)
            if b"proxy_waiting 10000\n" not in direct.open(f"http://127.0.0.1:{port}/metrics").read():
                raise RuntimeError("not all of them are waiting; raise `ulimit -Hn`")
            peak = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1_024 / 1e6
    show("peak memory, MB", peak, "under 200", peak < 200)


async def model(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Streams each reply at a steady rate, ten tokens at a time."""
    with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            asked = json.loads(await reader.readexactly(int(head.split(b"Content-Length: ")[1].split()[0])))
            began, tokens = time.monotonic(), asked["max_tokens"]
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
            for done in range(0, tokens, 10):
                count = min(10, tokens - done)
                await asyncio.sleep(began + (done + count) / TOKENS_A_SECOND / SPEED_UP - time.monotonic())
                events = b'data: {"choices": [{"text": "la "}]}\n\n' * count
                writer.write(b"%x\r\n%s\r\n" % (len(events), events))
            usage = {"prompt_tokens": len(asked["prompt"].split()), "completion_tokens": tokens}
            last = b"data: %s\n\n" % json.dumps({"usage": usage}).encode()
            writer.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(last), last))


async def replay(rows: list[dict[str, str]], *flags: str) -> tuple[list[float], float]:
    """Returns each request's wait for its first byte and the time until the last ends, at the trace's own speed."""
    async def ask(row: dict[str, str]) -> float:
        await asyncio.sleep(began + float(row["arrival"]) / SPEED_UP - time.monotonic())
        body = json.dumps({"prompt": "abc " * int(row["input_tokens"]), "max_tokens": int(row["output_tokens"])})
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        sent = time.monotonic()
        head = f"POST /v1/completions HTTP/1.0\r\nAuthorization: Bearer {row['user']}\r\nContent-Length: {len(body)}"
        writer.write(f"{head}\r\n\r\n{body}".encode())
        if b" 200 " not in await reader.readline():
            raise RuntimeError("a request failed")
        waited = time.monotonic() - sent
        await reader.read()
        writer.close()
        return waited * SPEED_UP

    server = await asyncio.start_server(model, "127.0.0.1", 0)
    with proxy(server.sockets[0].getsockname()[1], "--slots=21", *flags) as (port, _):
        began = time.monotonic()
        waits = await asyncio.gather(*map(ask, rows))
        return waits, (time.monotonic() - began) * SPEED_UP


def on_the_trace() -> None:
    if not TRACE.exists():
        return print(f"\n{TRACE.name} is absent, so the replay of it is left out")
    print(f"\n{TRACE.name} at {SPEED_UP} times its speed, on a mock model with 21 slots of 25 tokens a second")
    with TRACE.open() as file:
        rows = list(csv.DictReader(file))
    users = [row["user"] for row in rows]
    light = {user for user in set(users) if users.count(user) < len(users) / len(set(users))}
    results = []
    for flag in ("--policy=fifo", "--charge=tokens"):
        waits, length = asyncio.run(replay(rows, flag))
        mean = statistics.mean(wait for user, wait in zip(users, waits) if user in light)
        show(f"{flag}: the {len(light)} light clients' mean wait, s", mean)
        show("  the others'", statistics.mean(wait for user, wait in zip(users, waits) if user not in light))
        results.append((mean, length))
    (slow, plain_length), (fast, length) = results
    show("the light clients' wait under fifo, over that", slow / fast, "at least 12", slow / fast >= 12)
    show("throughput, over fifo's", plain_length / length, "at least 0.99", plain_length / length >= 0.99)


beside_nginx()
many_waiting()
on_the_trace()
