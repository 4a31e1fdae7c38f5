"""Who the users are, and what each of them gets."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import eventually

CHAT = "/v1/chat/completions"


def chat(words, tokens, **more):
    return json.dumps({"model": "m", "messages": [{"content": "a " * words}], "max_tokens": tokens, **more})


def as_user(name):
    return {"headers": {"X-User": name}}


def test_a_newcomer_goes_before_a_flood_and_overload_hits_the_flooder(start, upstream):
    proxy = start("--max-waiting=5")
    flood = [proxy.queue(f"/hold{n}", key="flood") for n in range(7)]
    quiet = proxy.queue("/quiet", key="quiet")
    for turned_away, code in ((flood[6].result(), "queue_full"), (flood[5].result(), "shed")):
        assert (turned_away.status, json.loads(turned_away.body)["error"]["code"]) == (429, code)
        assert int(turned_away.headers["Retry-After"]) >= 1
    upstream.go_on.release(5)
    assert [one.result().status for one in (*flood[:5], quiet)] == [200] * 6
    assert upstream.paths()[:3] == ["/hold0", "/quiet", "/hold1"]


def test_a_wait_has_a_limit_and_a_bypass_has_no_wait(start, upstream):
    proxy = start("--max-wait=200ms", "--bypass=/health", "--bypass=/v1/models*")
    proxy.queue("/hold")
    assert [proxy.ask(path).status for path in ("/health?full", "/v1/models/m", "/healthy")] == [200, 200, 429]
    assert "/healthy" not in upstream.paths()


def test_tokens_are_counted_from_usage_or_else_from_the_stream(start, upstream):
    huge = {"data": [0.5] * 600_000, "text": '"usage": {"prompt_tokens": 1}', "usage": {"prompt_tokens": 77}}
    upstream.routes["embeddings"] = lambda it: it.reply(json.dumps(huge).encode())
    proxy = start("--charge=tokens", "--output-weight=3")
    bare = chat(10, 50, stream=True)
    for body in (chat(10, 50), chat(10, 50, stream=True, stream_options={"include_usage": True}), bare):
        assert proxy.ask(CHAT, body, headers={"Accept-Encoding": "gzip"}).body.count(b"la ") == 50
    proxy.ask("/v1/embeddings", "{}")
    assert [line["tokens"] for line in proxy.log(4)] == [160, 160, -(-len(bare) // 4) + 150, 77]
    assert "Accept-Encoding" not in upstream.seen[0].headers


def test_text_after_an_early_usage_is_charged_and_an_upstreams_silence_is_not(start, upstream):
    def early(it):
        it.begin_stream()
        it.chunk(b'data: {"message": {"usage": {"input_tokens": 5, "output_tokens": 1}}}\n\n')
        it.chunk(b'data: {"delta": {"text": "x"}}\n\n' * 100)
        it.chunk(b"")

    upstream.routes["early"] = early
    proxy = start("--charge=tokens", "--upstream-timeout=1s")
    assert [proxy.ask(path).status for path in ("/early", "/hold")] == [200, 504]
    waiting = proxy.raw(b"GET /hold HTTP/1.1\r\nHost: a\r\n\r\n")
    eventually(lambda: len(upstream.seen) == 3)
    time.sleep(0.1)
    waiting.close()
    streamed, silent, left = (line["tokens"] for line in proxy.log(3))
    assert (streamed, silent) == (207, 1) and left > 1


def test_a_log_that_nobody_reads_holds_nothing_up(start, tmp_path):
    os.mkfifo(tmp_path / "access.log")
    with open(os.open(tmp_path / "access.log", os.O_RDONLY | os.O_NONBLOCK)):
        proxy = start()
        assert {proxy.ask("/" + "x" * 5000).status for _ in range(40)} == {200}


def test_users_share_tokens_by_their_shares(start, upstream):
    proxy = start("--charge=tokens", "--user-header=X-User", "--share=long=2")
    proxy.queue("/hold", **as_user("first"))
    sizes = {"long": 200, "short": 20}
    asked = [proxy.queue(CHAT, chat(1, sizes[user]), **as_user(user)) for user in ["long"] * 15 + ["short"] * 60]
    upstream.go_on.release()
    assert {one.result().status for one in asked} == {200}
    first = proxy.log(76)[1:61]
    had = {user: sum(line["tokens"] for line in first if line["user"] == user) for user in sizes}
    assert had["long"] / had["short"] == pytest.approx(2, rel=0.15)
    assert proxy.ask("/").status == 401


def test_a_stream_is_charged_as_it_flows_against_a_rate_of_tokens(start, upstream, tmp_path):
    def unfinished(it):
        it.begin_stream()
        it.chunk(b'data: {"choices": [{"delta": {"content": "x"}}]}\r\n\r\n' * 100)
        upstream.go_on.acquire()

    upstream.routes["unfinished"] = unfinished
    (tmp_path / "p.toml").write_text(
        'root = "users"\nnode.users = { order = "partitioned", by = "user", each = "user" }\n'
        'node.user = { rate = "100 tokens/h" }\n'
    )
    proxy = start("--policy=p.toml", "--max-wait=200ms", slots=9)
    connection = proxy.connect()
    connection.request("GET", "/unfinished", headers={"Authorization": "Bearer ann"})
    reply = connection.getresponse()
    assert all(reply.readline() for _ in range(200))
    assert (proxy.ask("/", key="ann").status, proxy.ask("/", key="bob").status) == (429, 200)


def test_keys_name_users_and_no_key_leaks(start, upstream, run, tmp_path):
    secret = "sk-of-the-upstream"

    def quote_the_key(it):
        it.send_response(401)
        it.send_header("X-Your-Key", it.headers["Authorization"])
        it.send_header("Transfer-Encoding", "chunked")
        it.end_headers()
        for letter in f"bad key {secret}, sk".encode():
            it.chunk(bytes([letter]))
        it.chunk(b"")

    upstream.routes["quote"] = quote_the_key
    (tmp_path / "upstream.key").write_text(secret + "\r\n")
    key = run("proxy", "add-key", 'zoë "z"', "--keys=keys.toml", "--share=2", "--label=Team=a b").stdout.strip()
    proxy = start("--keys=keys.toml", "--upstream-key-file=upstream.key", "--bypass=/health")
    assert [proxy.ask("/", b"x" * 99_999, key=wrong).status for wrong in (None, "wrong", secret)] == [401] * 3
    assert (proxy.ask("/health").status, proxy.ask("/health", b"").status) == (200, 401)
    assert proxy.ask("/", method="OPTIONS", headers={"Access-Control-Request-Method": "POST"}).status == 200
    assert not any("Authorization" in upstream.seen.pop().headers for _ in range(2))

    reply = proxy.ask(f"/quote?key={key}", headers={"X-Api-Key": key})
    assert (reply.body, reply.headers["X-Your-Key"]) == (b"bad key ******************, sk", None)
    sent = upstream.seen[0].headers
    assert (sent["Authorization"], sent["X-Api-Key"]) == (f"Bearer {secret}", None)
    assert (proxy.log(1)[0]["user"], proxy.log(1)[0]["team"]) == ('zoë "z"', "a b")
    written = "".join((tmp_path / name).read_text() for name in ("keys.toml", "access.log", "errors"))
    assert key not in written and secret not in written + str(proxy.metrics())


def test_the_policy_and_keys_reload_with_requests_waiting_and_running(start, upstream, run, tmp_path):
    def add(name, team):
        return run("proxy", "add-key", name, "--keys=keys.toml", f"--label=team={team}").stdout.strip()

    ann, bob = add("ann", "slow"), add("bob", "fast")
    policy = tmp_path / "p.toml"
    policy.write_text("[node.all]\n")
    proxy = start("--keys=keys.toml", "--policy=p.toml")
    asked = [proxy.queue("/hold", key=ann), proxy.queue("/ann", key=ann), proxy.queue("/bob", key=bob)]

    for bad, cause in (("[node.all", "p.toml:1"), ("node.all.limit = { slots = 0.5 }", "can never run")):
        policy.write_text(bad)
        eventually(lambda: cause in proxy.said())
    policy.write_text('node.all = { order = "partitioned", by = "team", priority = { fast = 1 } }')
    proxy.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reloaded" in proxy.said())
    assert (proxy.metrics()["waiting"], proxy.metrics()["running"]) == (2, 1)
    upstream.go_on.release()
    assert [one.result().status for one in asked] == [200] * 3 and upstream.paths() == ["/hold", "/bob", "/ann"]

    (tmp_path / "keys.toml").unlink()
    cy = add("cy", "fast")
    eventually(lambda: proxy.ask("/", key=cy).status == 200)
    assert proxy.ask("/", key=ann).status == 401


def test_a_stop_lets_running_requests_end(start, upstream):
    proxy = start()
    running, waiting = proxy.queue("/hold"), proxy.queue("/never")
    proxy.process.terminate()
    assert waiting.result().status == 503
    upstream.go_on.release()
    assert (running.result().status, proxy.process.wait(), len(proxy.log(2))) == (200, 0, 2)


def test_the_log_is_a_trace_and_the_metrics_are_well_formed(start, upstream, run):
    proxy = start("--user-header=X-User", "--charge=tokens", "--max-waiting=2")
    asked = [proxy.queue("/hold", **as_user(name)) for name in ("ann", '"\\=1', "ann", "ann")]
    upstream.go_on.release(3)
    assert [one.result().status for one in asked] == [200, 200, 200, 429]
    proxy.log(4)
    replay = run("simulate", "access.log", "-j1", "--charge=tokens", "--json")
    assert replay.returncode == 0 and '"ann"' in replay.stdout, replay.stderr
    assert proxy.metrics()['user_turned_away_total{user="ann"}'] == 1
    subprocess.run(["promtool", "check", "metrics"], input=proxy.ask("/metrics").body, check=True)


@pytest.mark.parametrize("keys, flag, cause", [
    (None, "--upstream=127.0.0.1:1", "write a URL like"),
    (None, "--upstream=http://me:hunter2@127.0.0.1:1", "--upstream-key-file"),
    (None, "--charge=money", "time, tokens or requests"),
    (None, "--bypass=health", "like /health"),
    (None, "--keys=absent.toml", "absent.toml"),
    ('[[key]]\nname = "ann"\nsha256 = "hunter2"\n', "--keys=k.toml", "k.toml:3: sha256 is not a hash"),
    ('[[key]]\nname = "ann"\nshares = 2\n', "--keys=k.toml", "k.toml:3"),
    ('[[key]]\nname = "ann"\nlabels.user = "bob"\n', "--keys=k.toml", "this label itself"),
    ('[[key]]\nname = "ann"\nlabels.priority = "high"\n', "--keys=k.toml", "write a whole number"),
])
def test_mistakes_are_named(run, tmp_path, keys, flag, cause):
    (tmp_path / "k.toml").write_text(keys or "")
    refused = run("proxy", "--listen=127.0.0.1:0", "--slots=1", "--upstream=http://127.0.0.1:1", flag)
    assert refused.returncode == 2 and cause in refused.stderr and "hunter2" not in refused.stderr


def test_the_official_openai_client(start, run):
    python = Path(os.environ["FAIRFEED_BUILD"], "conda/bin/python")
    if not python.exists():
        pytest.skip("./dev test installs the openai package only if micromamba is on the PATH")
    key = run("proxy", "add-key", "ann", "--keys=keys.toml").stdout.strip()
    proxy = start("--charge=tokens", "--keys=keys.toml")
    settings = {"OPENAI_BASE_URL": f"http://127.0.0.1:{proxy.port}/v1", "OPENAI_API_KEY": key}
    printed = subprocess.check_output([python, Path(__file__).parents[2] / "examples/ask.py"], env=settings, text=True)
    assert printed == ("la " * 5 + "\n") * 2
    assert [line["user"] for line in proxy.log(2)] == ["ann", "ann"]
