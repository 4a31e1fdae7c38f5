// Answers a shared queue's requests. Callers take turns, and all that a turn serves shares one commit.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "queue/engine.h"
#include "queue/inboxes.h"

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

  /// For a service that will have no more turns. Answers the requests that have changed something, and are
  /// not through.
  void cut_short();

 private:
  // It is answered, or goes on to its next step, once what it has done is committed.
  struct Ready {
    Pending pending;
    std::variant<Reply, Step> outcome;
    std::uint64_t after_commits;
    bool has_only_read;  // what was committed, so that its reply stands whatever becomes of the turn
  };

  void conclude(Ready ready, const std::optional<store::DatabaseError>& failure);
  void wake_parked();
  void serve_quick();
  void serve_slow();
  void serve(Pending pending);
  [[nodiscard]] Time read_stopwatch() const;

  Engine engine_;
  Inboxes inboxes_;
  std::list<Pending> parked_;
  std::uint64_t writes_seen_ = 0;
  Time next_wake_;
  Time rest_until_;
  std::vector<Ready> ready_;
};

}  // namespace fairfeed::queue
