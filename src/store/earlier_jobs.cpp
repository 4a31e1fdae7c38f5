#include "store/earlier_jobs.h"

namespace fairfeed::store {

using job::JobId;

namespace {

Identity identity_in(const Statement& row) { return {row.text(1), row.text(2), row.text(3)}; }

std::int64_t digest_of(const Identity& identity) {
  const std::hash<std::string_view> hash;
  return static_cast<std::int64_t>((hash(identity.id) * 31 + hash(identity.user)) * 31 +
                                   hash(identity.command));
}

}  // namespace

EarlierJobs::EarlierJobs(Database& database, std::int64_t last)
    : database_(database),
      in_order_(database.scan(R"(SELECT id, name, "user", command FROM job WHERE id <= $1 ORDER BY id)")) {
  if (in_order_.with(last).step()) next_ = in_order_.as<JobId>(0);
}

// A file that is unchanged, or only longer, is matched by walking it beside the table. At the first
// difference, the jobs not yet matched go into a temporary table, which is kept on disk.
std::optional<JobId> EarlierJobs::match(const Identity& identity) {
  if (next_ && identity == identity_in(in_order_)) {
    const JobId job = *next_;
    next_ = in_order_.step() ? std::optional{in_order_.as<JobId>(0)} : std::nullopt;
    return job;
  }
  if (next_) index_the_rest();
  if (!is_indexed_) return std::nullopt;
  const std::optional<std::int64_t> job =
      database_(R"sql(
    SELECT id FROM unmatched WHERE digest = $1 AND (
      SELECT coalesce(name, '') = $2 AND "user" = $3 AND command = $4 FROM job WHERE job.id = unmatched.id)
    ORDER BY id LIMIT 1)sql")
          .with(digest_of(identity), identity.id, identity.user, Bytes{identity.command})
          .number();
  if (!job) return std::nullopt;
  database_("DELETE FROM unmatched WHERE id = $1").post(*job);
  return JobId{*job};
}

bool EarlierJobs::matched(JobId job) {
  if (next_) return job < *next_;
  return !is_indexed_ || !database_("SELECT 1 FROM unmatched WHERE id = $1").with(job).number();
}

void EarlierJobs::index_the_rest() {
  database_.execute(R"sql(
    CREATE TEMP TABLE IF NOT EXISTS unmatched (id BIGINT PRIMARY KEY, digest BIGINT);
    CREATE INDEX IF NOT EXISTS unmatched_by_digest ON unmatched (digest, id);
    DELETE FROM unmatched;
  )sql");
  do {
    database_("INSERT INTO unmatched VALUES ($1, $2)")
        .post(in_order_.integer(0), digest_of(identity_in(in_order_)));
  } while (in_order_.step());
  next_.reset();
  is_indexed_ = true;
}

}  // namespace fairfeed::store
