// Keeps the first few waiting jobs of each stream, called its page, in memory and in the policy tree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>

#include "core/subject.h"
#include "core/tree.h"
#include "feeder/job.h"
#include "feeder/source.h"

namespace fairfeed::feeder {

struct ReadCounts {
  std::int64_t reads = 0;
  std::int64_t empty_reads = 0;  ///< the reads that found nothing new
  std::int64_t rows = 0;
};

struct Stream;

/// A job of a page, as the tree holds it.
struct Held : core::Job {
  Row row;
  Stream* stream = nullptr;  ///< It is null for a job that an earlier feeder sent.
};
using Page = std::map<Place, Held>;

/// A stream that is open. It stays so for as long as it has a job in its page or out.
struct Stream {
  StreamId id;
  std::vector<std::string> keys;
  core::Destination in_tree;  // so that its nodes last while it is open
  std::shared_ptr<const Resources> need;
  Page page;
  Place unread;
  bool paused = false;  // the last read reached the end of the stream
  std::size_t sent = 0;
  std::size_t out = 0;
};

/// A job that is "out": it has been picked, and its result is not yet committed.
struct OutJob {
  [[nodiscard]] Held& held() const { return storage.mapped(); }

  Page::node_type storage;
  int retries = 0;
  std::string user;
  core::MachineId machine{};
  std::optional<core::Destination> vacated;  ///< it has left the tree, but can still be refunded
  bool has_holder = false;                   ///< it is leased, so it would outlast this feeder
  bool has_ended = false;                    ///< its outcome has come, and it has left the tree
};

/// Every waiting job before a stream's `unread` place is in its page, so the tree always sees the stream's
/// best job. A page is refilled before it runs out, so a stream with a backlog never looks idle.
class Streams {
 public:
  Streams(Source& source, core::Tree& tree, core::Duration wall_clock_ahead)
      : source_(source), tree_(tree), wall_clock_ahead_(wall_clock_ahead) {}

  /// Opens the streams that the news names, and reads or refreshes their pages as needed.
  void hear(std::span<const News> all);

  /// Moves the job that the tree has just picked from its page to the jobs that are out.
  OutJob& send(core::Job& picked);

  /// Counts a job that an earlier feeder sent as out. `run_in_tree` then puts it in the tree; see
  /// core::Tree::adopt.
  OutJob& adopt(const Row& row);
  void run_in_tree(Held& held, const Row& row, const core::Subject& subject, const core::Past& past,
                   std::optional<core::MachineId> machine);

  /// Returns the first job in the stream's page, or null if the stream is not open or its page is empty.
  Held* first_of(StreamId stream);

  /// Returns null if the job is not out.
  OutJob* find_out(JobId job);
  void forget_out(JobId job);

  template <class Visit>
  void for_each_out(const Visit& visit) const {
    for (const auto& [job, out] : out_) {
      if (!out.has_ended) visit(out.held().row, out.user);
    }
  }

  template <class Visit>
  void for_each_backlog(const Visit& visit) const {
    for (const auto& [id, stream] : streams_) {
      if (!stream.page.empty()) visit(stream.keys, stream.in_tree.node());
    }
  }

  [[nodiscard]] std::size_t open_count() const { return streams_.size(); }
  [[nodiscard]] std::size_t out_count() const { return out_.size(); }
  [[nodiscard]] const ReadCounts& counts() const { return counts_; }

 private:
  void hear_one(const News& news);
  bool open(const News& news);
  void refill(Stream& stream);
  bool catch_up(Stream& stream, Place first, std::size_t count);
  void rewind(Stream& stream, Place first);
  std::vector<Row> read(const Stream& stream, Place from, std::size_t limit);
  bool hold(Stream& stream, const Row& row);
  [[nodiscard]] std::size_t page_size(const Stream& stream) const;
  void close_if_spent(Stream& stream);

  Source& source_;
  core::Tree& tree_;
  core::Duration wall_clock_ahead_;
  std::unordered_map<StreamId, Stream> streams_;
  std::unordered_map<JobId, OutJob> out_;
  ReadCounts counts_;
};

}  // namespace fairfeed::feeder
