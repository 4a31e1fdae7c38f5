#include "store/sqlite/earlier_jobs.h"

namespace fairfeed::store {

using feeder::JobId;

EarlierJobs::EarlierJobs(Database& database, std::int64_t last)
    : database_(database),
      last_(last),
      in_order_(database.prepare("SELECT id, name, user, command FROM job WHERE id <= ? ORDER BY id")) {
  if (in_order_.with(last).step()) next_ = in_order_.as<JobId>(0);
}

// A file that is unchanged, or only longer, is matched by walking it beside the table. At the first
// difference, the jobs not yet matched go into a temporary table, which SQLite keeps on disk.
std::optional<JobId> EarlierJobs::match(const Identity& identity) {
  if (next_ && identity == Identity{in_order_.text(1), in_order_.text(2), in_order_.text(3)}) {
    const JobId job = *next_;
    next_ = in_order_.step() ? std::optional{in_order_.as<JobId>(0)} : std::nullopt;
    return job;
  }
  if (next_) index_the_rest();
  if (!take_ || !take_->with(identity.id, identity.user, identity.command).step()) return std::nullopt;
  const auto job = take_->as<JobId>(0);
  take_->reset();
  return job;
}

bool EarlierJobs::matched(JobId job) {
  if (next_) return job < *next_;
  if (!take_) return true;
  return !database_.prepare("SELECT 1 FROM unmatched WHERE id = ?").with(job).step();
}

void EarlierJobs::index_the_rest() {
  in_order_.reset();
  database_.execute(R"sql(
    CREATE TEMP TABLE IF NOT EXISTS unmatched (id INTEGER PRIMARY KEY, name TEXT, user TEXT, command TEXT);
    CREATE INDEX IF NOT EXISTS unmatched_by_identity ON unmatched (name, user, command);
    DELETE FROM unmatched;
  )sql");
  database_
      .prepare(
          "INSERT INTO unmatched SELECT id, coalesce(name, ''), user, command FROM job WHERE id BETWEEN ? "
          "AND ?")
      .run(*next_, last_);
  next_.reset();
  take_ = database_.prepare(R"sql(
    DELETE FROM unmatched
    WHERE id = (SELECT min(id) FROM unmatched WHERE name = ? AND user = ? AND command = ?) RETURNING id)sql");
}

}  // namespace fairfeed::store
