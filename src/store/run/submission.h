// Adding jobs to a queue: all of them or none, and none twice.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "feeder/job.h"
#include "store/database.h"
#include "store/encoding.h"
#include "store/placing.h"
#include "store/run/earlier_jobs.h"

namespace fairfeed::store {

struct NewJob {
  Placing placing;
  std::string_view id;  ///< empty if its user gave none
  std::string_view user;
  std::string_view command;
  std::int64_t priority = 0;
  core::Duration timeout{};
  int retries = 0;
  std::string_view batch;
  Labels labels;
  std::string_view file;
  std::int64_t line = 0;
  char decimal_mark = '.';  ///< of its file
};

/// The job's id is taken. The message says by what. The submission can go on.
class IdTaken : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Submitted {
  std::int64_t added = 0;
  std::int64_t known = 0;     ///< were in the queue already
  std::int64_t unlisted = 0;  ///< are in the queue, and were not submitted again
};

/// One transaction, in bounded memory however many jobs it holds.
class Submission {
 public:
  enum class Mode : std::uint8_t {
    add,     ///< every job is new
    resume,  ///< a job that EarlierJobs knows is not added, but takes the new settings
  };

  Submission(Database& database, Mode mode);

  void add(const NewJob& job);

  /// Unless `grouping` is what it was last time, gives each unfinished job from before the placing that
  /// `place` returns for it. A job for which it returns none is left alone.
  void regroup(const std::string& grouping,
               const std::function<std::optional<Placing>(const NewJob&)>& place);

  Submitted commit();

 private:
  struct Stream {
    feeder::StreamId id{};
    feeder::Place first;  // of the jobs that joined it
    std::size_t joined = 0;

    void join(feeder::Place place) { first = joined++ == 0 ? place : std::min(first, place); }
  };

  void insert(const NewJob& job, Stream& stream);
  void update(feeder::JobId id, const NewJob& job);
  [[noreturn]] void refuse_id(const NewJob& job);
  Stream& stream_of(const NewJob& job);
  std::int64_t file_of(const NewJob& job);

  Database& database_;
  Transaction transaction_;
  std::optional<EarlierJobs> earlier_;
  std::int64_t submission_;
  std::int64_t last_job_;
  std::int64_t last_earlier_job_;
  Submitted totals_;
  std::map<std::vector<std::string>, Stream> streams_;
  std::string file_name_;
  std::int64_t file_ = 0;
};

}  // namespace fairfeed::store
