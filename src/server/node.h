// One of the servers of a queue in PostgreSQL. While it is the leader it serves requests itself, and
// otherwise it forwards them to the leader.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "api/frontend.h"
#include "server/coordinator.h"

namespace fairfeed::server {

class Node final : public api::Handler, public os::Waitable {
 public:
  /// Connects to the queue's database, and throws if it cannot.
  Node(const std::string& url, queue::Options options);

  /// Returns an admin, since a caller without a token got here by having access to the database.
  [[nodiscard]] queue::Caller local_caller(const std::string& account) const override;
  [[nodiscard]] queue::Caller caller_with(const std::string& token_hash) const override;
  void accept(api::Request request, api::Answer answer) override;
  [[nodiscard]] std::string_view unreadiness() const override;

  /// Call `turn` after each sleep, and after each `accept`.
  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> /*events*/) override {}
  void turn(queue::Now now);
  /// Saves the usage, answers every waiting request, and releases the leader lease.
  void leave();

 private:
  struct Passed {
    api::Answer answer;
    std::function<bool()> is_there;
    postgres::Sender from;
    bool is_a_poll = false;
    bool has_hung_up = false;
  };

  void hear(Events events, queue::Now now);
  void lead(std::unique_ptr<postgres::LeaderLease> lease, queue::Now now);
  void step_down();
  void serve(api::Request request, api::Answer answer);
  void serve_forwarded(postgres::Delivery delivery);
  void pass_on(api::Request request, api::Answer answer);
  void deliver(postgres::Answer answer);
  void give_back(const postgres::Sender& worker, const std::string& leased);
  void notice_hang_ups(core::Time now);
  [[nodiscard]] job::Refusal no_database() const;

  queue::Options options_;
  Coordinator coordinator_;
  Commands commands_;
  std::string trouble_;
  std::int64_t numbers_used_ = 0;

  // These members are used while this server is the leader.
  std::unique_ptr<postgres::LeaderLease> lease_;
  std::optional<api::Frontend> frontend_;
  std::map<std::int64_t, api::Answer> serving_;
  std::map<postgres::RequestId, bool> is_awaited_;

  // These members are used while it is a standby.
  std::map<std::int64_t, Passed> passed_;
  std::map<std::string, queue::Role> roles_;  // the roles of tokens that a leader accepted, by hash
  core::Time next_hang_up_check_;
};

}  // namespace fairfeed::server
