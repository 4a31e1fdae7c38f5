// People who share a queue, and its server. Every call of the API is held to docs/openapi.json.
#pragma once

#include <csignal>
#include <list>
#include <regex>

#include <fmt/core.h>

#include "client/link.h"
#include "support/postgres.h"
#include "support/user.h"

namespace fairfeed::test {

using client::Json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

inline const Json& openapi() {
  static const Json described = Json::parse(contents_of(FAIRFEED_SOURCE "/docs/openapi.json"));
  return described;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the schema
inline void expect_valid(const Json& value, const Json& schema, const std::string& where) {
  if (schema.contains("$ref"))
    return expect_valid(value, openapi()[Json::json_pointer{schema["$ref"].get<std::string>().substr(1)}],
                        where);
  const Json types = schema["type"].is_array() ? schema["type"] : Json::array({schema["type"]});
  const auto lists = [](const Json& list, const Json& item) {
    return std::find(list.begin(), list.end(), item) != list.end();
  };
  ASSERT_TRUE(lists(types, value.type_name()) || (value.is_number_integer() && lists(types, "integer")))
      << where << " is " << value;
  EXPECT_TRUE(!schema.contains("enum") || lists(schema["enum"], value)) << where << " is " << value;
  for (const std::string& name : schema.value("required", std::vector<std::string>{}))
    EXPECT_TRUE(value.contains(name)) << where << " lacks " << name;
  if (!value.is_structured()) return;
  for (const auto& item : value.items()) {
    const Json inner = value.is_array()
                           ? schema["items"]
                           : schema.value("properties", Json::object())
                                 .value(item.key(), schema.value("additionalProperties", Json(true)));
    EXPECT_NE(inner, false) << where << " has " << item.key();
    if (inner.is_object()) expect_valid(item.value(), inner, where + "." + item.key());
  }
}

class Team : public User {
 protected:
  /// A command in the background, with its output in the file `log`.
  Process& spawn(const std::string& command, const std::string& log = "spawned.log") {
    return spawned_.emplace_back(
        [&] { become_shell(fmt::format("exec {} >>{} 2>&1", command, log), ".spawn"); });
  }

  Process& serve(const std::string& flags = "-j 0", const std::string& program = "fairfeed") {
    write("serve.log", "");
    server = &spawn(program + " serve " + flags, "serve.log");
    if (!eventually([&] {
          return read("serve.log").find("fairfeed: serving ") != std::string::npos ||
                 !is_running(server->pid());
        }) ||
        !is_running(server->pid())) {
      throw std::runtime_error("the server did not start: " + read("serve.log"));
    }
    std::smatch found;
    const std::string log = read("serve.log");
    if (std::regex_search(log, found, std::regex{"https?://[^,]+"})) url = found[0];
    return *server;
  }

  void kill_server() const {
    server->send(SIGKILL);
    server->wait();
  }

  /// What a command that succeeds prints, without the last line end.
  std::string ok(const std::string& script) {
    const Printed printed = sh(script);
    EXPECT_EQ(printed.code, 0) << script << '\n' << printed;
    return printed.out.substr(0, printed.out.size() - (printed.out.ends_with('\n') ? 1 : 0));
  }

  void expect_refused(const std::string& script, const std::string& cause, int code = 2) {
    const Printed printed = sh(script);
    EXPECT_EQ(printed.code, code) << script << '\n' << printed;
    EXPECT_THAT(printed.err, HasSubstr(cause)) << script;
  }

  [[nodiscard]] Queue::Address address(const std::string& token = "") const {
    return {.queue = queue_name, .token = token};
  }

  std::string send(const std::string& method, const std::string& route, const std::string& body,
                   const std::string& token) const {
    client::Query query;
    static const std::regex pair{"[?&](\\w+)=(\\w+)"};
    for (std::sregex_iterator found{route.begin(), route.end(), pair}, end; found != end; ++found)
      query[(*found)[1]] = (*found)[2];
    return client::Link{address(token)}.send(method, route.substr(0, route.find('?')), query, body);
  }

  Json api(const std::string& method, const std::string& route, const Json& body = {},
           const std::string& token = "") {
    Json reply = Json::parse(send(method, route, body.is_null() ? "" : body.dump(), token));
    if (route.starts_with("/internal/")) return reply;
    const std::string lower = std::regex_replace(route.substr(0, route.find('?')),
                                                 std::regex{"(jobs|uploads|tokens)/[0-9]+"}, "$1/{id}");
    std::string verb = method;
    std::ranges::transform(verb, verb.begin(),
                           [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
    const Json& operation = openapi()["paths"].at(lower).at(verb);
    if (!body.is_null())
      expect_valid(body, operation.at("requestBody")["content"]["application/json"]["schema"], route);
    expect_valid(reply, operation["responses"]["200"]["content"]["application/json"]["schema"], route);
    return reply;
  }

  /// The status with which it is refused; 200 if it is not.
  int status_of(const std::string& method, const std::string& route, const std::string& body,
                const std::string& token = "") {
    try {
      send(method, route, body, token);
      return 200;
    } catch (const QueueError& error) {
      return error.status();
    }
  }

  Json job(int id) { return api("GET", fmt::format("/v1/jobs/{}", id)); }
  Json why(int id) { return api("GET", fmt::format("/v1/jobs/{}/why", id)); }
  Json total() { return api("GET", "/v1/status")["total"]; }
  Json lease(const Json& request = {{"wait", 30}}) { return api("POST", "/v1/lease", request)["jobs"]; }
  Json complete(const Json& leased) { return api("POST", "/v1/complete", {{"leases", {leased["lease"]}}}); }
  bool becomes(int id, const std::string& state) {
    return eventually([&] { return job(id)["state"] == state; });
  }

  void add(const std::string& user, int count, Json like = Json::object()) {
    like.update({{"user", user}, {"payload", "p"}});
    api("POST", "/v1/jobs", {{"jobs", std::vector(static_cast<std::size_t>(count), like)}});
  }

  /// The first letter of the user of each of the next jobs, which it completes.
  std::string next_users(int count) {
    std::string users;
    for (; count > 0; --count) {
      const Json leased = lease().at(0);
      users += leased["user"].get<std::string>()[0];
      complete(leased);
    }
    return users;
  }

  /// From now on the queue is there.
  Postgres& use_postgres(const Postgres::Options& options = {}) {
    queue_name = postgres_.emplace(options).url();
    return *postgres_;
  }

  Process* server = nullptr;
  std::string url;

 private:
  std::optional<Postgres> postgres_;
  std::list<Process> spawned_;
};

enum class Store : std::uint8_t { sqlite, postgres };

/// The contract of a store: each of these tests is run on both.
class OnEitherStore : public Team, public testing::WithParamInterface<Store> {
 protected:
  OnEitherStore() {
    if (!in_a_folder()) use_postgres();
  }

  static bool in_a_folder() { return GetParam() == Store::sqlite; }
};

inline const auto both_stores = testing::Values(Store::sqlite, Store::postgres);
inline void PrintTo(Store store,
                    std::ostream* stream) {  // NOLINT(readability-identifier-naming): GoogleTest's
  *stream << (store == Store::sqlite ? "Sqlite" : "Postgres");
}

}  // namespace fairfeed::test
