#include "store/environments.h"

#include <map>

#include "job/codec.h"
#include "store/tokens.h"

namespace fairfeed::store {

std::int64_t Environments::id_of(const std::string& submitter, const std::string& json) {
  std::uint64_t id = 0;
  const std::string hash = hash_of(submitter + '\n' + json);
  for (const char byte : hash.substr(0, sizeof id)) id = id << 8U | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(id >> 1U | 1U);
}

void Environments::add(std::int64_t id, const std::string& json, std::int64_t jobs) {
  if (transaction_.write("UPDATE environment SET jobs = jobs + $2 WHERE id = $1").run(id, jobs) == 0)
    transaction_.write("INSERT INTO environment VALUES ($1, $2, $3)").post(id, jobs, json);
}

void Environments::release(std::span<const JobRecord> jobs) {
  std::map<std::int64_t, std::int64_t> counts;
  for (const JobRecord& job : jobs) {
    if (job.environment != 0) ++counts[job.environment];
  }
  for (const auto& [id, count] : counts) {
    if (transaction_.write("DELETE FROM environment WHERE id = $1 AND jobs <= $2").run(id, count) == 0)
      transaction_.write("UPDATE environment SET jobs = jobs - $2 WHERE id = $1").run(id, count);
    recent_.erase(id);
  }
}

// An id always stands for the same text, so what is cached is never out of date.
std::shared_ptr<const job::Environment> Environments::find(std::int64_t id) {
  constexpr std::size_t most_cached = 256;
  if (const auto known = recent_.find(id); known != recent_.end()) return known->second;
  if (recent_.size() >= most_cached) recent_.clear();
  std::shared_ptr<const job::Environment> found;
  transaction_.read("SELECT json FROM environment WHERE id = $1").with(id).first([&](const Statement& row) {
    found = recent_[id] = std::make_shared<job::Environment>(job::decode_environment(row.text(0)));
  });
  return found;
}

}  // namespace fairfeed::store
