// Answers a shared queue's requests. Callers take turns, and all that a turn serves shares one commit.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "api/inboxes.h"
#include "queue/service.h"

namespace fairfeed::api {

class Frontend final : public Handler, public os::Waitable {
 public:
  Frontend(store::Database& database, queue::Options options, queue::Now now)
      : service_(database, std::move(options), now) {}

  [[nodiscard]] Service& service() { return service_; }
  [[nodiscard]] const store::Tokens& tokens() const { return records_.tokens; }

  /// Returns the caller for a Unix account. Root and the queue's owner are admins.
  [[nodiscard]] Caller local_caller(const std::string& account) const override;
  [[nodiscard]] Caller caller_with(const std::string& token_hash) const override;

  /// Queues a request. A later `turn` calls `answer`, once the request's writes are committed.
  void accept(Request request, Answer answer) override;

  [[nodiscard]] std::string_view unreadiness() const override;

  /// Serves the waiting requests, and commits. If the database fails, it sends error replies and returns.
  /// If commits overlap, a later turn may send the replies, so also wake for the commit's descriptor.
  void turn(queue::Now now);
  [[nodiscard]] Time next_timer() const;
  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override {
    return std::min(service_.before_sleep(events), queue::wake_time(next_timer()));
  }
  void after_sleep(std::span<const pollfd> events) override { service_.after_sleep(events); }

  /// Finishes the last commit, and answers the requests that may have made changes. Call it after the last
  /// turn.
  void cut_short();

 private:
  // A served request. It is answered, or goes on to its next step, once its writes are committed.
  struct Ready {
    Pending pending;
    std::variant<Reply, Step> outcome;
    std::uint64_t after_commits;
    bool has_only_read;  // it read only committed data, so its reply holds even if the turn fails
  };

  [[nodiscard]] bool awaits_commit() const;
  void conclude_all(const std::optional<store::DatabaseError>& failure);
  void conclude(Ready ready);
  void wake_parked();
  void delete_old_receipts();
  void serve_quick();
  void serve_slow();
  void serve(Pending pending);
  [[nodiscard]] Time read_stopwatch() const;

  Service service_;
  Records records_{service_.transaction()};
  Inboxes inboxes_;
  std::list<Pending> parked_;
  std::uint64_t writes_seen_ = 0;
  Time next_wake_;
  Time rest_until_;
  Time last_turn_;
  std::uint64_t jobs_in_last_turn_ = 0;
  Time next_deletion_;  // when to delete old receipts
  bool has_more_to_delete_ = false;
  std::vector<Ready> ready_;
};

}  // namespace fairfeed::api
