// Answers a shared queue's requests. Callers take turns, and all that a turn serves shares one commit.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "queue/engine.h"

namespace fairfeed::queue {

class Service final : public Desk {
 public:
  Service(store::Database& database, Options options, Now now) : engine_(database, std::move(options), now) {}

  [[nodiscard]] Engine& engine() { return engine_; }

  /// By the account that connected. Root and the owner are admins.
  [[nodiscard]] Caller local_caller(const std::string& account) const override;
  [[nodiscard]] Caller caller_with(const std::string& token_hash) const override;

  /// `answer` is called within a later `turn`, once what the request did is on disk.
  void accept(Request request, Answer answer) override;

  [[nodiscard]] std::string_view unreadiness() const override;

  /// It outlasts a failure of the database, which the requests of that turn are told of.
  void turn(Now now);
  [[nodiscard]] Time next_timer() const;

 private:
  struct Pending {
    Request request;
    Answer answer;
    std::optional<Time> until;  // if it is waiting for the queue to change
  };
  struct Ready {
    Answer answer;
    Reply reply;
    std::uint64_t after_commits;
  };

  void wake_parked();
  void serve_some();
  void serve(Pending pending);

  Engine engine_;
  std::map<std::string, std::deque<Pending>> inboxes_;  // by Caller::id
  std::string last_served_;
  std::list<Pending> parked_;
  std::uint64_t writes_seen_ = 0;
  Time next_wake_;
  std::vector<Ready> ready_;
};

}  // namespace fairfeed::queue
