#include "store/kinds.h"

#include <fmt/format.h>

#include "core/limits.h"
#include "store/operations.h"
#include "text/display.h"

namespace fairfeed::store {

Kinds::ByUser Kinds::of(std::span<const JobRecord> jobs) {
  ByUser kinds;
  for (const JobRecord& job : jobs) kinds[job.user].insert(job.stream);
  return kinds;
}

std::map<StreamId, std::string> Kinds::count_in(const ByUser& wanted) {
  constexpr auto most_kinds = static_cast<std::size_t>(limits::max_streams_of_a_user);
  if (at_most_.size() > 100'000) at_most_.clear();
  std::vector<std::string> in_doubt;
  for (const auto& [user, streams] : wanted) {
    const auto known = at_most_.find(user);
    if (known == at_most_.end() || (known->second += streams.size()) > most_kinds)
      in_doubt.emplace_back(user);
  }
  std::vector<std::set<StreamId>> in_use(in_doubt.size());
  tables_.transaction.read(op::find_live_streams)
      .each_of(in_doubt, [&](std::size_t user, const Statement& row) {
        if (row.integer(1) == tables_.streams.grouping()) in_use[user].insert(row.as<StreamId>(0));
      });

  std::map<StreamId, std::string> too_many;
  for (std::size_t user = 0; user < in_doubt.size(); ++user) {
    for (const StreamId stream : wanted.at(in_doubt[user])) {
      if (in_use[user].size() < most_kinds) in_use[user].insert(stream);
      if (!in_use[user].contains(stream)) too_many.emplace(stream, in_doubt[user]);
    }
    at_most_[in_doubt[user]] = in_use[user].size();
  }
  return too_many;
}

std::string too_many_kinds(const std::string& user) {
  return fmt::format(
      "the jobs of {} would be of over {} kinds, by their needs and the labels that the policy reads; round "
      "those, or wait for some to run",
      text::quote(user), limits::max_streams_of_a_user);
}

}  // namespace fairfeed::store
