// The table `stream`, and the news of the streams that the feeder has yet to hear.
//
// Only one process changes a queue's lines at a time, so the news need not pass through the disk.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "feeder/source.h"
#include "store/record.h"
#include "store/transaction.h"

namespace fairfeed::store {

/// A grouping is one way of dividing jobs into streams. It gets a new number whenever a change of policy
/// might put a job in another stream, and only the streams of the current grouping are fed.
class Streams final : Transaction::Participant {
 public:
  /// With `are_by_user`, each stream holds the jobs of one user, whatever the policy goes by.
  Streams(Transaction& transaction, bool are_by_user) : Participant(transaction), are_by_user_(are_by_user) {}

  static constexpr std::int64_t no_grouping = -1;
  void set_grouping(std::int64_t number);
  [[nodiscard]] std::int64_t grouping() const { return grouping_; }

  /// Gives each job the placement at its index, and the stream for that, which is made if it is absent. A job
  /// with no placement, or any job while there is no grouping, goes to a stream that is never fed.
  void assign(std::span<JobRecord> jobs, std::span<const std::optional<Placement>> placements);

  /// Deletes the empty streams with ids over `after`, up to `last`. Whoever keeps anything for a stream
  /// learns of them from `take_deleted`, even if the deletion is rolled back.
  void delete_empty(StreamId after, StreamId last);
  std::vector<StreamId> take_deleted() { return std::exchange(deleted_, {}); }

  /// News outlasts the rollback of a savepoint, since news of nothing does no harm.
  void note_joined(StreamId stream, feeder::Place place);
  void note_changed(StreamId stream) { news_[stream].stale = true; }
  [[nodiscard]] bool has_news() const { return !news_.empty(); }
  std::vector<feeder::News> take_news();
  void drop_news() { news_.clear(); }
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
  std::map<StreamId, feeder::News> news_;
  std::map<std::string, std::shared_ptr<const Resources>, std::less<>>
      needs_;  // so that streams share a copy
};

}  // namespace fairfeed::store
