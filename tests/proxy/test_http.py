"""HTTP as clients send it, and as upstreams fail at it."""

import random
import socket
import ssl
import subprocess
import time
import urllib.request

import pytest
from conftest import eventually


def all_from(client):
    with client, client.makefile("rb") as file:
        return file.read()


def test_requests_and_replies_pass_unchanged_on_one_connection(start, upstream):
    upstream.routes["none"] = lambda it: (it.send_response(204), it.end_headers())
    moved = [("Location", "/"), ("Set-Cookie", "a"), ("Set-Cookie", "b")]
    upstream.routes["moved"] = lambda it: it.reply(b"", 302, moved)
    connection = start(to=[upstream.url + "/base/"]).connect()
    large = random.Random(1).randbytes(30_000_000)
    for method, path, body, status, answer in [
        ("GET", "/a%20b/%2F?x=1&y=%26", None, 200, b"ok"),
        ("POST", "/small", b"a\0b", 200, b"a\0b"),
        ("HEAD", "/", None, 200, b""),
        ("PUT", "/large", large, 200, large),
        ("GET", "/with-a-body", b"why", 200, b"why"),
        ("POST", "/empty", b"", 200, b"ok"),
        ("PATCH", "/chunked", iter([b"one ", b"two"]), 200, b"one two"),
        ("DELETE", "/none", None, 204, b""),
        ("GET", "/moved", None, 302, b""),
    ]:
        connection.request(method, path, body)
        reply = connection.getresponse()
        assert (reply.status, reply.read() == answer, reply.will_close) == (status, True, False), path
        assert (upstream.seen[-1].method, upstream.seen[-1].path) == (method, "/base" + path)
        assert "Content-Type" not in upstream.seen[-1].headers and "Accept" not in upstream.seen[-1].headers
        assert method != "HEAD" or reply.headers["Content-Length"] == "2"
    assert reply.headers.get_all("Set-Cookie") == ["a", "b"]
    assert len({one.socket for one in upstream.seen}) < len(upstream.seen) / 2, "it reuses the upstream's connections"


def test_hop_by_hop_headers_go_no_further(start, upstream):
    upstream.routes["hop"] = lambda it: it.reply(
        b"", headers=[("Connection", "X-Ours"), ("X-Ours", "1"), ("Keep-Alive", "timeout=5"), ("X-Kept", "2")]
    )
    reply = start().ask("/hop", headers={
        "Connection": "keep-alive, X-Private", "X-Private": "1", "TE": "trailers", "Upgrade": "h2c", "X-Empty": "",
        "Proxy-Authorization": "Basic x", "X-Forwarded-For": "192.0.2.1", "Accept": "text/x",
        "Authorization": "Bearer k",
    })
    got = upstream.seen[0].headers
    assert not {"X-Private", "TE", "Upgrade", "Proxy-Authorization", "Connection"} & set(got)
    assert (got["X-Forwarded-For"], got["Host"], got["X-Empty"]) == ("192.0.2.1, 127.0.0.1", upstream.url[7:], "")
    assert (got.get_all("Accept"), got["Authorization"]) == (["text/x"], "Bearer k")
    assert (reply.headers["X-Kept"], reply.headers["X-Ours"], reply.headers["Keep-Alive"]) == ("2", None, None)


def test_expect_continue_and_bodies_over_the_limit(start, upstream):
    proxy = start("--max-body=1K")
    head = b"POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
    client = proxy.raw(head % 5)
    assert client.recv(100).startswith(b"HTTP/1.1 100")
    client.sendall(b"hello")
    assert all_from(client).endswith(b"hello")
    assert all_from(proxy.raw(head % 2000)).startswith(b"HTTP/1.1 413")
    assert proxy.ask("/", b"x" * 1_000_000).status == proxy.ask("/", iter([b"x" * 600] * 2)).status == 413
    assert len(upstream.seen) == 1


def test_long_replies_are_logged_as_served_and_a_refusal_midway_reaches_its_client(start, upstream, monkeypatch):
    upstream.routes["long"] = lambda it: it.reply(b"x" * 150_000)
    monkeypatch.setenv("TMPDIR", "/absent")
    proxy = start(slots=8)
    assert set(proxy.threads.map(lambda _: len(proxy.ask("/long").body), range(100))) == {150_000}
    assert {line["outcome"] for line in proxy.log(100)} == {"served"}
    assert proxy.ask("/", b"x" * 30_000_000).status == 503


def test_headers_either_fit_or_are_refused_with_the_cause(start, upstream):
    upstream.routes["tall"] = lambda it: it.reply(b"ok", headers=[("X-Tall", "x" * int(it.path.split("?")[1]))])
    proxy = start()
    cookie = {"Cookie": "a=" + "b" * 2000}
    replies = [proxy.ask(f"/tall?{size}", headers=cookie) for size in range(8000, 12_000, 50)]
    assert {reply.status for reply in replies} == {200, 502} and b"--max-headers" in replies[-1].body
    assert start("--max-headers=64K").ask("/tall?20000", headers={"Cookie": "a=" + "b" * 15_000}).status == 200


def test_a_slow_but_steady_reader_is_not_cut_off(start, upstream):
    upstream.routes["long"] = lambda it: it.reply(b"x" * 20_000_000)
    connection = start("--client-timeout=2s").connect()
    connection.request("GET", "/long")
    reply = connection.getresponse()
    for _ in range(50):
        reply.read(20_000)
        time.sleep(0.1)
    assert len(reply.read()) == 19_000_000


def test_pipelined_requests_and_http_1_0(start):
    proxy = start()
    one = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\none"
    replies = all_from(proxy.raw(one + b"POST / HTTP/1.0\r\nContent-Length: 3\r\n\r\ntwo"))
    assert replies.count(b" 200 ") == 2 and replies.index(b"\none") < replies.index(b"\ntwo")


def test_what_could_be_read_in_two_ways_is_refused_and_nothing_after_it_is_read(start, upstream):
    proxy = start()
    post = b"POST / HTTP/1.1\r\nHost: a\r\n"
    for head in [
        post + b"Content-Length: 5\r\nTransfer-Encoding: chunked",
        post + b"Content-Length: 5\r\nContent-Length: 0",
        post + b"Content-Length: 5, 5",
        post + b"Content-Length: +5",
        post + b"Content-Length : 5",
        post + b"Content-Length: 99999999999999999999999",
        post + b"Transfer-Encoding: gzip, chunked",
        post + b"Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        post + b"Transfer-Encoding:\r\n chunked",
        post + b"X-A: 1\r\n Content-Length: 5",
        post + b"Host: b",
        post + b"X-Long: " + b"x" * 20_000,
        b"POST / HTTP/1.0\r\nTransfer-Encoding: chunked",
        b"GET http://127.0.0.1/ HTTP/1.1\r\nHost: a",
        b"GET /health/%2E./private HTTP/1.1\r\nHost: a",
        b"TRACE / HTTP/1.1\r\nHost: a",
    ]:
        client = proxy.raw(head + b"\r\n\r\n0\r\n\r\nGET /smuggled HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
        assert client.recv(10) == b"HTTP/1.1 4", head[:99]
        client.close()
    assert proxy.ask("/fine").status == 200 and upstream.paths() == ["/fine"]


def test_a_reply_streams_and_a_client_that_hangs_up_cancels_it(start, upstream):
    def slowly(it):
        it.begin_stream()
        it.chunk(b"first")
        upstream.go_on.acquire()

    upstream.routes["slowly"] = slowly
    proxy = start()
    connection = proxy.connect()
    connection.request("GET", "/slowly")
    reply = connection.getresponse()
    assert reply.read(5) == b"first"
    waiting = proxy.raw(b"GET /never HTTP/1.1\r\nHost: a\r\n\r\n")
    eventually(lambda: proxy.metrics()["waiting"] == 1)
    waiting.close()
    eventually(lambda: proxy.metrics()["waiting"] == 0)
    connection.close()
    eventually(upstream.seen[0].has_hung_up)
    assert proxy.ask("/next").status == 200 and upstream.paths() == ["/slowly", "/next"]
    assert [line["outcome"] for line in proxy.log(3)] == ["hung_up", "hung_up", "served"]


def test_slow_clients_hold_little_memory_and_are_cut_off(start, upstream):
    sent = []

    def endless(it):
        it.begin_stream()
        while True:
            it.chunk(b"x" * 100_000)
            sent.append(100_000)

    upstream.routes["endless"] = endless
    proxy = start("--client-timeout=1s")
    silent = proxy.raw(b"GET / HTTP/1.1\r\nHo")
    uploading = proxy.raw(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf")
    with proxy.raw(b"GET /endless HTTP/1.1\r\nHost: a\r\n\r\n"):
        assert proxy.log(1)[0]["outcome"] == "slow_client"
    assert sum(sent) < 50_000_000, "only the sockets' own buffers fill"
    assert all_from(silent) == all_from(uploading) == b""
    assert proxy.ask("/next").status == 200


def test_a_request_that_may_have_arrived_is_never_sent_again(start, upstreams):
    pair = [upstreams().start(), upstreams().start()]
    for one in pair:
        one.routes["drop"] = lambda it: it.connection.shutdown(socket.SHUT_RDWR)
    proxy = start(to=[one.url for one in pair])
    for method in ("GET", "POST"):
        assert [proxy.ask("/warm").status for _ in pair] == [200, 200]
        assert b"may have acted" in proxy.ask("/drop", method=method).body
    assert sum(one.paths().count("/drop") for one in pair) == 2


def test_a_connection_is_not_used_again_after_a_stream(start, upstream):
    upstream.routes["stream"] = lambda it: (it.begin_stream(), it.chunk(b"x"), it.chunk(b""))
    proxy = start()
    assert [proxy.ask(path).status for path in ("/stream", "/", "/")] == [200] * 3
    assert upstream.seen[0].socket is not upstream.seen[1].socket is upstream.seen[2].socket


def test_a_reply_that_breaks_off_or_never_comes_is_not_passed_off_as_whole(start, upstream):
    upstream.routes["broken"] = lambda it: (it.begin_stream(), it.chunk(b"part"), it.connection.shutdown(2))
    proxy = start("--upstream-timeout=1s")
    with pytest.raises(Exception, match="IncompleteRead"):
        proxy.ask("/broken")
    assert proxy.ask("/hold").status == 504
    eventually(upstream.seen[-1].has_hung_up)


def test_an_upstream_that_is_down_is_left_out_until_it_is_back(start, upstream, upstreams):
    late = upstreams()
    proxy = start(to=[upstream.url, late.url], slots=4)
    assert [proxy.ask("/", b"body").body for _ in range(4)] == [b"body"] * 4
    assert proxy.metrics()["slots"] == 2
    late.start()
    eventually(lambda: proxy.metrics()["slots"] == 4)
    held = [proxy.queue("/hold") for _ in range(4)]
    eventually(lambda: upstream.paths().count("/hold") == late.paths().count("/hold") == 2)
    for one in (upstream, late):
        one.go_on.release(2)
    assert [one.result().status for one in held] == [200] * 4

    late.status = 503
    assert [proxy.ask("/").status for _ in range(20)].count(503) == 3
    assert b"was not sent" in start(to=[upstreams().url]).ask("/").body


def test_tls_on_both_sides(start, upstreams, tmp_path, run):
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem "
        "-subj /CN=a -addext subjectAltName=IP:127.0.0.1".split(), cwd=tmp_path, check=True, capture_output=True,
    )
    secure = upstreams()
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    secure.socket = serving.wrap_socket(secure.socket, server_side=True)
    secure.start()
    url = secure.url.replace("http", "https")

    assert start(to=[url]).ask("/").status == 502, "its certificate is not trusted"
    proxy = start("--tls-cert=cert.pem", "--tls-key=key.pem", "--upstream-cacert=cert.pem", to=[url])
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=tmp_path / "cert.pem")),
    )
    assert opener.open(f"https://127.0.0.1:{proxy.port}/", b"secret").read() == b"secret"
    refused = run("proxy", "--listen=0.0.0.0:0", "--slots=1", f"--upstream={url}")
    assert refused.returncode == 2 and "--allow-plain" in refused.stderr
