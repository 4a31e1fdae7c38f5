// One of the servers of a queue in PostgreSQL. While it leads it has a Service, and until then it passes its
// callers' requests to the one that does.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "cluster/liaison.h"
#include "queue/service.h"

namespace fairfeed::cluster {

class Node final : public queue::Desk {
 public:
  /// Opens the queue, and throws if it cannot.
  Node(const std::string& url, queue::Options options);

  /// One who has the database's password, and so is an admin.
  [[nodiscard]] queue::Caller local_caller(const std::string& account) const override;
  [[nodiscard]] queue::Caller caller_with(const std::string& token_hash) const override;
  void accept(queue::Request request, queue::Answer answer) override;
  [[nodiscard]] std::string_view unreadiness() const override;

  /// Call `turn` when this is readable, after `accept`, and at `next_timer`.
  [[nodiscard]] int fd() const { return liaison_.fd(); }
  void turn(queue::Now now);
  [[nodiscard]] core::Time next_timer() const;

  /// Saves the usage, answers all who are waiting, and gives up the seat.
  void leave();

 private:
  struct Passed {
    queue::Answer answer;
    std::function<bool()> is_there;
    postgres::Signature from;
    bool is_a_poll = false;
    bool has_hung_up = false;
  };

  void hear(Tidings tidings, queue::Now now);
  void lead(std::unique_ptr<postgres::Tenure> tenure, queue::Now now);
  void step_down();
  void serve(queue::Request request, queue::Answer answer);
  void serve_mail(postgres::Delivery delivery);
  void pass_on(queue::Request request, queue::Answer answer);
  void deliver(postgres::Answer answer);
  void give_back(const postgres::Signature& worker, const std::string& leased);
  void notice_hang_ups(core::Time now);
  [[nodiscard]] queue::Refusal no_database() const;

  queue::Options options_;
  Liaison liaison_;
  Errands errands_;
  std::string trouble_;
  std::int64_t numbers_used_ = 0;

  // While it leads.
  std::unique_ptr<postgres::Tenure> tenure_;
  std::optional<queue::Service> service_;
  std::map<std::int64_t, queue::Answer> serving_;
  std::map<postgres::Postmark, bool> is_awaited_;

  // While it does not.
  std::map<std::int64_t, Passed> passed_;
  std::map<std::string, queue::Role> roles_;  // of the tokens that a leader has known, by hash
  core::Time next_hang_up_check_;
};

}  // namespace fairfeed::cluster
