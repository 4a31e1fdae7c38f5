#include "cli/queue/pipeline.h"

#include <numeric>

#include <fmt/format.h>

#include "job/codec.h"
#include "job/order.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::cli {
namespace {

bool is_a_number(const std::string& name) {
  return name.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace

// An id may itself have commas or spaces, so the whole value is tried first.
Words Pipeline::names_in(const std::string& value) const {
  return named_.contains(value) ? Words{value} : job::split_ids(value);
}

Words Pipeline::names_awaited_by(const Row& row) const {
  Words names = row.after.empty() ? Words{} : names_in(row.after);
  if (!row.after_any.empty()) std::ranges::move(names_in(row.after_any), std::back_inserter(names));
  return names;
}

void Pipeline::add(Row row) {
  if (!row.id.empty()) {
    const auto [entry, is_new] = named_.try_emplace(row.id, Named{.waiting_at = waiting_.size()});
    entry->second.is_repeated = !is_new;
  }
  const auto is_known = [&](const std::string& name) {
    return named_.empty() ? is_a_number(name) : named_.contains(name) && named_.at(name).passed_as;
  };
  std::ranges::all_of(names_awaited_by(row), is_known) ? pass_on(row) : waiting_.push_back(std::move(row));
}

void Pipeline::finish() {
  std::vector<std::size_t> rows(waiting_.size());
  std::iota(rows.begin(), rows.end(), 0);
  const auto awaited_by = [&](std::size_t at) {
    std::vector<std::size_t> others;
    for (const std::string& name : names_awaited_by(waiting_[at])) {
      const auto other = named_.find(name);
      if (other != named_.end() && !other->second.passed_as && !other->second.is_repeated)
        others.push_back(other->second.waiting_at);
    }
    return others;
  };
  if (const auto in_a_cycle =
          job::visit_in_order(rows, awaited_by, [&](std::size_t at) { pass_on(waiting_[at]); }))
    refuse(waiting_[*in_a_cycle], job::comes_after_itself);
}

void Pipeline::pass_on(Row& row) {
  for (const auto& [column, value] : {std::pair{"after", &row.after}, {"after_any", &row.after_any}}) {
    if (value->empty()) continue;
    Json& ids = row.job[column] = Json::array();
    for (const std::string& name : names_in(*value)) {
      const auto other = named_.find(name);
      if (other == named_.end() && !is_a_number(name))
        refuse(row, fmt::format("{} {} is neither the id of a row nor the number of a job", column,
                                text::quote(name)));
      if (other != named_.end() && other->second.is_repeated)
        refuse(row,
               fmt::format("{} {} is the id of several rows; give each its own", column, text::quote(name)));
      ids.push_back(other == named_.end() ? Json(name) : Json(other->second.passed_as.value() - passed_));
    }
  }
  if (!row.id.empty()) named_.at(row.id).passed_as = passed_;
  ++passed_;
  pass_on_(row);
}

void Pipeline::refuse(const Row& row, const std::string& cause) const {
  throw text::InputError(text::printable(fmt::format("{}:{}: {}", file_, row.line, cause)));
}

}  // namespace fairfeed::cli
