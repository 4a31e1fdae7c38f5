// The queue on a driven clock, with workers that have GPUs.
#pragma once

#include <fmt/core.h>

#include "api/frontend.h"
#include "store/queue.h"
#include "support/user.h"

namespace fairfeed::test {

using namespace std::chrono_literals;
using nlohmann::json;

class Machines : public User {
 protected:
  struct Job {
    std::string user;
    int gpus = 1;
    core::Duration runtime{};
    core::Duration arrival{};
    json more = json::object();
    int failures = 0;  // before it succeeds
  };
  struct Start {
    bool operator==(const Start&) const = default;
    friend std::ostream& operator<<(std::ostream& out, const Start& start) {
      return out << "job " << start.job << " at " << start.second << " on " << start.machine;
    }

    std::size_t job = 0;  // counted from 1, as are the machines
    double second = 0;
    std::size_t machine = 0;  // where it ran last
  };

  void reopen() {
    service_.reset();
    service_.emplace(database_, queue::Options{.owner = "owner", .serving = true, .checkpoint_every = {}},
                     now());
  }

  void restart() {
    reopen();
    service_->turn(now());
  }

  json call(const std::string& method, const std::string& route, const json& body = json::object()) {
    json reply;
    ask(method, route, body, reply);
    while (reply.is_null()) service_->turn(now());
    return reply;
  }

  void apply(const std::string& policy) {
    const std::string script =
        "fairfeed policy apply " + policy + " >/dev/null && fairfeed policy show --json | jq -j .text";
    call("PUT", "/v1/policy", {{"text", sh(script).out}});
  }

  queue::Service& service() { return service_->service(); }

  /// Runs the jobs, which are in the order of their arrivals, on workers with these numbers of GPUs. A job
  /// that is told to stop does so at once, and loses `restart_cost`.
  std::vector<Start> run(std::vector<Job> jobs, const std::vector<int>& machines) {
    if (!service_) restart();
    std::vector<Start> starts(jobs.size());
    std::multimap<core::Duration, json> running;
    const core::Duration origin = clock_;
    for (std::size_t arrived = 0; arrived < jobs.size() || service().tallies().total().unfinished > 0;) {
      const core::Time timer = heeds_timers ? service_->next_timer() : service().feeder()->next_timer();
      core::Duration next = arrived < jobs.size() ? origin + jobs[arrived].arrival : core::Duration::max();
      if (!running.empty()) next = std::min(next, running.begin()->first);
      clock_ = std::min(next, clock_ + std::max(timer - now().steady, core::Duration{1}));
      for (; !running.empty() && running.begin()->first == clock_; running.erase(running.begin()))
        report_end(running.begin()->second, jobs);
      for (; arrived < jobs.size() && origin + jobs[arrived].arrival == clock_; ++arrived)
        submit(jobs[arrived], arrived);
      do {
        for (const auto& [machine, leased] : lease_on(machines)) {
          Start& start = starts[index_of(leased)];
          start = {index_of(leased) + 1, start.job == 0 ? job::seconds(clock_ - origin) : start.second,
                   machine + 1};
          running.emplace(clock_ + jobs[index_of(leased)].runtime, leased);
        }
      } while (std::erase_if(running, [&](const auto& entry) {
                 return stop_if_told(entry.second, entry.first, jobs);
               }) > 0);
    }
    return starts;
  }

  std::vector<Start> simulate(const std::vector<Job>& jobs, const std::vector<int>& machines,
                              const std::string& policy) {
    std::string trace = "id,user,gpus,runtime,arrival,estimate\n";
    for (std::size_t id = 0; const Job& one : jobs) {
      trace += fmt::format("{},{},{},{}us,{}us,{}\n", ++id, one.user, one.gpus, one.runtime.count(),
                           one.arrival.count(), one.more["labels"]["estimate"].get<std::string>());
    }
    write("trace.csv", trace);
    std::string command = "fairfeed simulate trace.csv --jobs-out out.csv --policy " + policy;
    for (const int gpus : machines) command += fmt::format(" --machine gpus={},jobs={}", gpus, slots);
    std::istringstream rows{
        sh(command + " >/dev/null && tail -n +2 out.csv | cut -d, -f2,5,7 | tr , ' ' | sort -n").out};
    std::vector<Start> starts;
    for (Start start; rows >> start.job >> start.second >> start.machine;) starts.push_back(start);
    return starts;
  }

  // All the workers ask in one turn, as idle workers that are waiting for jobs would.
  std::vector<std::pair<std::size_t, json>> lease_on(const std::vector<int>& machines) {
    std::vector<json> replies(machines.size());
    for (std::size_t index = 0; index < machines.size(); ++index) {
      ask("POST", "/v1/lease",
          {{"worker", std::to_string(index)},
           {"has", {{"gpus", machines[index]}}},
           {"max", slots},
           {"seats", slots},
           {"duration", "24h"}},
          replies[index]);
    }
    service_->turn(now());
    std::vector<std::pair<std::size_t, json>> leases;
    for (std::size_t index = 0; index < machines.size(); ++index) {
      for (const json& leased : replies[index].at("jobs")) leases.emplace_back(index, leased);
    }
    return leases;
  }

  void pass(core::Duration time) { clock_ += time; }

  static constexpr int slots = 16;
  static constexpr core::Duration restart_cost = 10s;
  int stops = 0;
  bool heeds_timers = false;  // the server's own as well as the policy's, which are all that a simulation has

 private:
  [[nodiscard]] queue::Now now() const { return {core::Time{1h} + clock_, job::WallTime{400'000h} + clock_}; }

  void ask(const std::string& method, const std::string& route, const json& body, json& reply) {
    service_->accept({method, route, {}, body.dump(), service_->local_caller("owner")},
                     [&](const api::Reply& given) {
                       EXPECT_EQ(given.status, 200) << given.body;
                       reply = json::parse(given.body);
                     });
  }

  static std::size_t index_of(const json& leased) { return std::stoul(leased["payload"].get<std::string>()); }

  bool stop_if_told(const json& leased, core::Duration end, std::vector<Job>& jobs) {
    const queue::Lease& lease = service().dispatcher().leases().at(leased["id"]);
    if (!lease.stop) return false;
    jobs[index_of(leased)].runtime = end - clock_ + std::min(now().steady - lease.since, restart_cost);
    call("POST", "/v1/fail", {{"leases", {leased["lease"]}}});
    ++stops;
    return true;
  }

  void report_end(const json& leased, std::vector<Job>& jobs) {
    call("POST", jobs[index_of(leased)].failures-- > 0 ? "/v1/fail" : "/v1/complete",
         {{"leases", {leased["lease"]}}});
  }

  void submit(const Job& one, std::size_t index) {
    json spec{{"payload", std::to_string(index)}, {"user", one.user}, {"need", {{"gpus", one.gpus}}}};
    spec.update(one.more);
    call("POST", "/v1/jobs", {{"jobs", {spec}}});
  }

  core::Duration clock_{};
  store::Database database_ = store::open_scratch_queue(path());
  std::optional<api::Frontend> service_;
};

}  // namespace fairfeed::test
