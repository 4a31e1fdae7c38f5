"""A proxy that misbehaves, for tests of clients. It prints its URL, and serves until it is killed.

proxy.py STATUS    answers everything with that status, as one does whose server is down
proxy.py URL PATH  passes requests on, but hangs up in place of the first answer to a request for PATH
"""

import http.client
import http.server
import sys
import urllib.parse


class Proxy(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    has_lost_one = False

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if sys.argv[1].isdigit():
            return self.send(int(sys.argv[1]), b"<h1>Bad Gateway</h1>")
        server = http.client.HTTPConnection(urllib.parse.urlsplit(sys.argv[1]).netloc)
        server.request(self.command, self.path, body, {"Authorization": self.headers["Authorization"]})
        response = server.getresponse()
        reply = response.read()
        if self.path.split("?")[0] == sys.argv[2] and not Proxy.has_lost_one:
            Proxy.has_lost_one = self.close_connection = True
            print("lost an answer", flush=True)
        else:
            self.send(response.status, reply)

    def send(self, status, body):
        self.send_response_only(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = answer


with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
    print(f"http://127.0.0.1:{proxy.server_port}", flush=True)
    proxy.serve_forever()
