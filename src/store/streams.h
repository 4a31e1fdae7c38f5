// The table `stream`, and the changes to streams, called news, that the feeder has not yet been told of.
//
// Only one process changes a queue at a time, so the news is kept in memory and never stored.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "feeder/source.h"
#include "store/record.h"
#include "store/transaction.h"

namespace fairfeed::store {

/// A grouping is one way of dividing jobs into streams. It gets a new number whenever a change of policy
/// might put a job in another stream, and only the streams of the current grouping are fed.
class Streams final : Transaction::Participant {
 public:
  /// If `are_by_user` is true, each stream holds one user's jobs, whatever labels the policy divides by.
  Streams(Transaction& transaction, bool are_by_user) : Participant(transaction), are_by_user_(are_by_user) {}

  static constexpr std::int64_t no_grouping = -1;
  static constexpr std::int64_t never_fed = 0;  ///< The grouping of the streams of jobs with no placement.
  void set_grouping(std::int64_t number);
  [[nodiscard]] std::int64_t grouping() const { return grouping_; }

  /// Gives each job the placement with the same index, and the matching stream, which is created if needed. A
  /// job with no placement, or any job while there is no grouping, goes to a stream that is never fed.
  void assign(std::span<JobRecord> jobs, std::span<const std::optional<Placement>> placements);

  /// Deletes the empty streams with ids over `after`, up to `last`. `take_deleted` then returns their ids,
  /// even if the deletion is rolled back, so that callers can drop what they cache for them.
  void delete_empty(StreamId after, StreamId last);
  std::vector<StreamId> take_deleted() { return std::exchange(deleted_, {}); }

  /// Takes a stream out of the current grouping, so that it is not fed while its jobs are moved to others.
  /// The feeder gets news of it once more, with keys that `is_retired` recognizes.
  void retire(StreamId stream, std::vector<std::string> keys);
  static bool is_retired(const std::vector<std::string>& keys);

  /// Notes that a job joined a stream. The note survives a savepoint's rollback, which does no harm.
  void note_joined(StreamId stream, feeder::Place place);
  void note_changed(StreamId stream) { news_[stream].stale = true; }
  [[nodiscard]] bool has_news() const { return !news_.empty(); }
  std::vector<feeder::News> take_news();
  void drop_news() {
    news_.clear();
    newly_retired_.clear();
  }
  /// Returns news of every stream that has a job waiting, oldest stream first.
  std::vector<feeder::News> survey();

 private:
  struct Wanted {
    StreamId* id = nullptr;
    std::string keys;
    std::string user;
    std::int64_t grouping = 0;
    std::string need;
  };

  void forget() noexcept override;
  void find_or_make(std::span<const Wanted> wanted);
  std::shared_ptr<const Resources> need_from(std::string_view json);

  bool are_by_user_;
  std::int64_t grouping_ = no_grouping;
  std::unordered_map<std::string, StreamId> ids_;  // by keys
  std::vector<StreamId> deleted_;
  std::set<StreamId> newly_retired_;
  std::map<StreamId, feeder::News> news_;
  // Streams with the same need share one copy of it.
  std::map<std::string, std::shared_ptr<const Resources>, std::less<>> needs_;
};

}  // namespace fairfeed::store
