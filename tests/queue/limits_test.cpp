// Each limit that the manual states of a shared queue, just reached and just passed.
#include <sys/resource.h>

#include <thread>

#include "os/local_socket.h"
#include "support/edge.h"
#include "support/team.h"

namespace fairfeed::test {
namespace {

class QueueLimits : public OnEitherStore {
 protected:
  // Each script prints the body of a request. That one more is refused is seen first, on the same queue.
  void expect_edges(const std::string& route, const std::vector<Edge>& edges) {
    for (const Edge& edge : edges) {
      try {
        send("POST", route, ok(edge.script_at(edge.most + 1)), "");
        ADD_FAILURE() << "one more was taken: " << edge.script;
      } catch (const QueueError& error) {
        EXPECT_TRUE(error.is_refusal()) << edge.script;
        EXPECT_THAT(error.what(), HasSubstr(edge.refusal)) << edge.script;
      }
      EXPECT_NO_THROW(send("POST", route, ok(edge.script_at(edge.most)), "")) << edge.script;
    }
  }

  static std::string one_job(const std::string& members) {
    return R"(printf '{"jobs":[{"payload":"",'; )" + members + "; echo '}]}'";
  }
  static std::string text_of_n(const std::string& name) {
    return R"(printf '")" + name + R"(":"'; rep $n x; printf '"')";
  }
};

INSTANTIATE_TEST_SUITE_P(Contract, QueueLimits, both_stores);

TEST_P(QueueLimits, OfASubmit) {
  serve("-j 0 --max-queued 6000");
  const std::string many =
      R"(printf '{"jobs":['; rep $((n - 1)) '{"payload":"","user":"%"},'; echo '{"payload":"","user":"%"}]}')";
  const auto as = [&](const std::string& user) { return std::regex_replace(many, std::regex{"%"}, user); };
  expect_edges("/v1/jobs",
               {{5'000, as("ann"), "5000"},
                {1'000, as("ann"), "6"},
                {4'000'000, R"(printf '{"jobs":[]'; head -c $((n - 11)) /dev/zero | tr '\0' ' '; printf })",
                 "4000000"},
                {120'000, R"(printf '{"jobs":[{'; )" + text_of_n("payload") + "; echo '}]}'", "120000"},
                {256, one_job(text_of_n("user")), "256"},
                {256, one_job(text_of_n("batch")), "256"},
                {512, one_job(text_of_n("key")), "512"},
                {32, one_job(R"(printf '"labels":{'; rep $((n - 1)) '"l&":1,'; printf '"l":1}')"), "32"},
                {1'000, one_job(R"(printf '"after":[%s]' $(seq -s, $n))"), "1000"},
                {1'000, R"(printf '{"jobs":['; rep $((n - 1)) '{"payload":"","user":"cy","need":{"cpus":&}},';
                  echo '{"payload":"","user":"cy"}]}')",
                 "kinds"}});
  for (int upload = 0; upload < 64; ++upload) api("POST", "/v1/uploads");
  EXPECT_EQ(status_of("POST", "/v1/uploads", "{}"), 429);
  for (const std::string route : {"/v1/jobs?limit=", "/v1/status?limit="}) {
    EXPECT_EQ(status_of("GET", route + "1000", ""), 200);
    EXPECT_EQ(status_of("GET", route + "1001", ""), 400);
  }
}

TEST_P(QueueLimits, OfAWorker) {
  serve();
  add("ann", 1);
  expect_edges(
      "/v1/lease",
      {{60, R"(echo "{\"wait\":$n}")", "60"},
       {1'000, R"(echo "{\"max\":$n}")", "1000"},
       {86'400, R"(echo "{\"duration\":$n}")", "86400"},
       {256, "printf {; " + text_of_n("worker") + "; echo }", "256"},
       {1'024, R"(echo "{\"worker\":\"w\",\"has\":{\"gpus\":$n}}")", "1024"},
       {32, R"(printf '{"worker":"w","has":{'; rep $((n - 3)) '"r&":1,'; echo '"cpus":1}}')", "32"}});
  expect_edges("/v1/fail",
               {{4'096, R"(printf '{"leases":["1-0"],'; )" + text_of_n("reason") + "; echo }", "4096"}});
}

TEST_P(QueueLimits, ALogIsWholeUpToItsLimit) {
  serve("-j 1 --log-limit 1000");
  ok("for n in 1000 1500; do fairfeed submit -- head -c $n /dev/zero; done; fairfeed wait 1 2");
  EXPECT_EQ(ok("fairfeed logs 1"), std::string(1'000, '\0'));
  EXPECT_THAT(ok("fairfeed logs 2"), HasSubstr("limit"));
}

class ServerLimits : public Team {
 protected:
  // Connections on which a request has begun, and lacks the last byte of its body.
  [[nodiscard]] std::vector<os::Descriptor> begun(std::size_t count, const std::string& body) const {
    const std::string request = fmt::format(
        "POST /v1/lease HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{}", body.size() + 1, body);
    std::vector<os::Descriptor> sockets(count);
    for (os::Descriptor& socket : sockets) {
      socket = os::connect_to(path() / "shared/api.sock");
      os::write_all(socket.get(), request);
    }
    return sockets;
  }

  static std::string reply_on(const os::Descriptor& socket) {
    std::string reply(1'000, '\0');
    EXPECT_GT(::read(socket.get(), reply.data(), reply.size()), 0);
    return reply;
  }
};

TEST_F(ServerLimits, OfConnections) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  if (files.rlim_max < 10'000 || ::setrlimit(RLIMIT_NOFILE, &files) != 0)
    GTEST_SKIP() << "ulimit -n is too low";
  serve();
  const std::vector<os::Descriptor> most = begun(8'000, "{");
  const os::Descriptor one_more = os::connect_to(path() / "shared/api.sock");
  EXPECT_THAT(reply_on(one_more), HasSubstr("8000 in all"));
  os::write_all(most.back().get(), "}");
  EXPECT_THAT(reply_on(most.back()), HasSubstr("200 OK"));
}

// The kernel holds only so many connections that the server has not taken yet.
TEST_F(ServerLimits, AClientWaitsItsTurnAtACrowdedSocket) {
  serve().send(SIGSTOP);
  while (os::connect_to(path() / "shared/api.sock", std::chrono::milliseconds{10})) continue;
  client::Link link{address()};
  link.patience = std::chrono::milliseconds{300};
  EXPECT_THAT([&] { link.get("/v1/status"); }, testing::ThrowsMessage<QueueError>(HasSubstr("too busy")));

  link.patience = std::chrono::minutes{1};
  const std::jthread waker{[&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{300});
    server->send(SIGCONT);
  }};
  EXPECT_EQ(link.get("/v1/status")["total"]["queued"], 0);
}

TEST_F(ServerLimits, OfBytesOnTheirWay) {
  serve();
  const std::vector<os::Descriptor> nearly_all = begun(16, std::string(3'999'999, ' '));
  EXPECT_TRUE(eventually([&] { return status_of("POST", "/v1/lease", fmt::format("{:17}", "{}")) == 429; }));
  EXPECT_EQ(status_of("POST", "/v1/lease", fmt::format("{:16}", "{}")), 200);
}

// Each worker takes a job, since one that has none is forgotten after half a minute.
TEST_F(ServerLimits, OfWorkers) {
  serve();
  for (const std::string user : {"ann", "bob"}) add(user, 5'000);
  std::vector<std::jthread> threads;
  for (int first = 1; first <= 20; ++first) {
    threads.emplace_back([&, first] {
      client::Link link{address()};
      for (int worker = first; worker < 10'000; worker += 20)
        link.post("/v1/lease", {{"worker", std::to_string(worker)}, {"duration", 3'600}});
    });
  }
  threads.clear();
  EXPECT_EQ(status_of("POST", "/v1/lease", R"({"worker": "one more"})"), 429) << "the server is the first";
}

}  // namespace
}  // namespace fairfeed::test
