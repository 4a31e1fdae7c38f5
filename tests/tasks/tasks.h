// An application's queue, whose jobs are payloads that the test takes and reports on.
#pragma once

#include <random>

#include "support/team.h"

namespace fairfeed::test {

using testing::IsEmpty;

class Tasks : public OnEitherStore {
 protected:
  /// Submits one payload with these fields, and returns its id.
  int put(Json fields = Json::object()) {
    fields.emplace("payload", "p");
    return api("POST", "/v1/jobs", {{"jobs", {fields}}})["ids"][0];
  }

  /// Leases what can start at once.
  Json take(Json request = Json::object()) {
    request.emplace("max", 1'000);
    return lease(request);
  }

  /// Waits for the next job.
  Json next() { return lease().at(0); }

  Json fail(const Json& leased, Json how = Json::object()) {
    how["leases"] = Json::array({leased["lease"]});
    return api("POST", "/v1/fail", how);
  }

  void complete_all(const Json& leased) {
    Json request;
    for (const Json& one : leased) request["leases"].push_back(one["lease"]);
    if (!leased.empty()) api("POST", "/v1/complete", request);
  }

  static std::vector<int> ids_in(const Json& jobs) {
    std::vector<int> ids;
    for (const Json& one : jobs) ids.push_back(one["id"]);
    std::ranges::sort(ids);
    return ids;
  }

  std::string text_at(const std::string& route) { return send("GET", route, "", ""); }

  void restart(const std::string& flags = "-j 0") {
    server->send(in_a_folder() ? SIGKILL : SIGUSR1);  // a killed leader's lease would take seconds to run out
    server->wait();
    serve(flags);
  }
};

}  // namespace fairfeed::test
