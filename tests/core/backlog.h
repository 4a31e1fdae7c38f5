// A Tree whose users never run out of jobs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/tree.h"

namespace fairfeed::core {

inline Policy by_user(const std::map<std::string, double>& shares = {}, std::int64_t burst = 1'000,
                      Charge charge = Charge::jobs) {
  FairShareRule rule{.by = "user", .charge = charge, .burst = burst};
  for (const auto& [user, share] : shares) rule.shares.emplace(user, Share{share});
  return fair_share(rule);
}

/// A stream's name is its keys, one letter or word each, joined by '/'.
class Backlog {
 public:
  explicit Backlog(const Policy& policy, const std::vector<std::string>& names = {}) : tree(policy) {
    for (const std::string& name : names) join(name);
  }

  void join(const std::string& name, Cost cost = {}) {
    std::vector<std::string> keys{""};
    for (const char c : name) c == '/' ? keys.emplace_back() : keys.back() += c;
    streams_.insert_or_assign(name, Stream{tree.open(keys), cost});
    add(name);
    add(name);
  }

  void leave(const std::string& name) {
    std::erase_if(jobs_, [&](const auto& job) {
      if (job.second.first == name) tree.remove(job.second.second);
      return job.second.first == name;
    });
    tree.close(streams_.at(name).leaf);
    streams_.erase(name);
  }

  /// Starts the next job, and leaves it running.
  std::pair<std::string, Ticket> start(Time now = {}) {
    auto job = jobs_.extract(tree.next(now).value().id()).mapped();
    add(job.first);
    return job;
  }

  std::string take() {
    auto [name, ticket] = start();
    tree.finish(ticket, {});
    return name;
  }

  std::string take(int count) {
    std::string order;
    for (int i = 0; i < count; ++i) order += take();
    return order;
  }

  std::map<std::string, int> count(int jobs) {
    std::map<std::string, int> counts;
    for (int i = 0; i < jobs; ++i) ++counts[take()];
    return counts;
  }

  /// Takes jobs up to and including the first that is not `name`'s.
  int in_a_row(const std::string& name) {
    int run = 0;
    while (take() == name) ++run;
    return run;
  }

  Tree tree;

 private:
  struct Stream {
    Leaf leaf;
    Cost cost;
  };

  void add(const std::string& name) {
    const Stream& stream = streams_.at(name);
    ++last_id_;
    jobs_.emplace(last_id_, std::pair{name, tree.put(stream.leaf, {.id = last_id_, .cost = stream.cost})});
  }

  std::map<std::string, Stream> streams_;
  std::map<std::uint64_t, std::pair<std::string, Ticket>> jobs_;
  std::uint64_t last_id_ = 0;
};

}  // namespace fairfeed::core
