#include "store/kinds.h"

#include <fmt/format.h>

#include "core/handlers.h"
#include "core/limits.h"
#include "store/operations.h"
#include "text/display.h"

namespace fairfeed::store {

Kinds::ByUser Kinds::of(std::span<const JobRecord> jobs) {
  ByUser kinds;
  for (const JobRecord& job : jobs) kinds[{job.user, job.has_handler}].insert(job.stream);
  return kinds;
}

std::map<StreamId, std::string> Kinds::count_in(const ByUser& wanted) {
  const auto most_kinds = [](const Counted& counted) {
    return static_cast<std::size_t>(counted.second ? limits::max_streams_with_handlers
                                                   : limits::max_streams_of_a_user);
  };
  if (at_most_.size() > 100'000) at_most_.clear();
  std::vector<Counted> in_doubt;
  for (const auto& [counted, streams] : wanted) {
    const auto known = at_most_.find(counted);
    if (known == at_most_.end() || (known->second += streams.size()) > most_kinds(counted))
      in_doubt.push_back(counted);
  }
  const std::string mark_of_a_handler = '"' + std::string{core::handler_prefix};
  std::vector<std::set<StreamId>> in_use(in_doubt.size());
  tables_.transaction.read(op::find_live_streams)
      .each_of(
          in_doubt.size(), [&](std::size_t index) { return std::tie(in_doubt[index].first); },
          [&](std::size_t index, const Statement& row) {
            const bool has_handler = row.text(2).find(mark_of_a_handler) != std::string_view::npos;
            if (row.integer(1) == tables_.streams.grouping() && has_handler == in_doubt[index].second)
              in_use[index].insert(row.as<StreamId>(0));
          });

  std::map<StreamId, std::string> too_many;
  for (std::size_t index = 0; index < in_doubt.size(); ++index) {
    const Counted& counted = in_doubt[index];
    for (const StreamId stream : wanted.at(counted)) {
      if (in_use[index].size() < most_kinds(counted)) in_use[index].insert(stream);
      if (!in_use[index].contains(stream)) too_many.emplace(stream, counted.first);
    }
    at_most_[counted] = in_use[index].size();
  }
  return too_many;
}

std::string too_many_kinds(const std::string& user) {
  return fmt::format(
      "the jobs of {} would be of over {} kinds, by their needs and the labels that the policy reads, or of "
      "over {} that have handlers; round "
      "those, or wait for some to run",
      text::quote(user), limits::max_streams_of_a_user, limits::max_streams_with_handlers);
}

}  // namespace fairfeed::store
