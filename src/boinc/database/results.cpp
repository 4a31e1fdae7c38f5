#include "boinc/database/results.h"

#include <algorithm>
#include <cctype>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "text/input_error.h"

namespace fairfeed::boinc {
namespace {

constexpr int state_inactive = 1;
constexpr int state_over = 5;
constexpr int outcome_not_needed = 5;

// The result's columns have aliases so that they do not clash with the workunit's, which `fetch` adds.
constexpr std::string_view job_columns =
    "r.id res_id, r.server_state res_state, r.outcome res_outcome, r.priority res_priority, r.random "
    "res_random, "
    "w.id, w.appid, w.batch, b.user_id, w.rsc_fpops_est, w.hr_class, w.error_mask, w.transitioner_flags, "
    "w.app_version_id, w.app_version_num, w.size_class, w.priority, w.rsc_memory_bound, w.rsc_disk_bound, "
    "w.rsc_bandwidth_bound, w.delay_bound";
constexpr std::string_view job_joins =
    "left join workunit w on w.id = r.workunitid left join batch b on b.id = w.batch";

Fate fate_in(const Rows::Row& row) {
  const std::int64_t state = row.whole(1U);
  if (state == state_unsent) return Fate::unsent;
  const bool dropped =
      state == state_inactive || (state == state_over && row.whole(2U) == outcome_not_needed);
  return dropped ? Fate::dropped : Fate::sent;
}

std::vector<Job> jobs_in(const Rows& rows) {
  std::vector<Job> jobs;
  jobs.reserve(rows.size());
  for (const Rows::Row& row : rows.all()) {
    const auto small = [&](unsigned column) { return static_cast<std::int32_t>(row.whole(column)); };
    jobs.push_back({.id = row.whole(0U),
                    .fate = row[5U].empty() ? Fate::dropped : fate_in(row),
                    .priority = small(3),
                    .random = small(4),
                    .workunit = row.whole(5U),
                    .app = row.whole(6U),
                    .batch = row.whole(7U),
                    .user = row.whole(8U),
                    .flops = row.real(9U),
                    .hr_class = small(10),
                    .cancelled = small(11) != 0,
                    .targeted = small(12) != 0,
                    .asks = {row.whole(13U), small(14), small(15), small(16), row.real(17U), row.real(18U),
                             row.real(19U), row.real(20U)}});
  }
  return jobs;
}

std::vector<IndexEntry> entries_in(const Rows& rows) {
  std::vector<IndexEntry> entries;
  entries.reserve(rows.size());
  for (const Rows::Row& row : rows.all()) entries.push_back({row.whole(0U), row.whole(1U)});
  return entries;
}

// MariaDB turns a list of 1,000 or more ids into a subquery that may scan the whole table, so lists are
// split.
template <class Visit>
void for_each_list(std::span<const Id> ids, Visit visit) {
  constexpr std::size_t most = 900;
  for (std::size_t at = 0; at < ids.size(); at += most) {
    visit(fmt::format("({})", fmt::join(ids.subspan(at, std::min(most, ids.size() - at)), ",")));
  }
}

bool is_plain_name(std::string_view name) {
  return std::ranges::all_of(name,
                             [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; });
}

}  // namespace

Indexes find_indexes(Connection& database) {
  std::map<std::string, std::vector<std::string>> columns;
  const Rows rows = database.query("show index from result");
  for (const Rows::Row& row : rows.all())
    columns[std::string{row["Key_name"]}].emplace_back(row["Column_name"]);
  Indexes indexes;
  for (const auto& [name, parts] : columns) {
    if (parts.size() != 2 || !is_plain_name(name)) continue;
    if (parts[0] == "appid" && parts[1] == "server_state") indexes.by_app = name;
    if (parts[0] != "server_state") continue;
    if (parts[1] == "priority") indexes.by_priority = name;
    if (parts[1] == "mod_time") indexes.by_change = name;
  }
  return indexes;
}

Results::Results(Connection& database) : database_(database), indexes_(find_indexes(database)) {
  if (!indexes_.by_priority.empty()) return;
  throw text::InputError(
      "the table result lacks BOINC's stock index on (server_state, priority); run: alter table result add "
      "index ind_res_st (server_state, priority)");
}

std::vector<Job> Results::look_up(std::span<const Id> ids) {
  std::vector<Job> jobs;
  std::set<Id> missing{ids.begin(), ids.end()};
  for_each_list(ids, [&](const std::string& list) {
    for (const Job& job : jobs_in(
             database_.query(fmt::format("select {} from result r force index (primary) {} where r.id in {}",
                                         job_columns, job_joins, list)))) {
      missing.erase(job.id);
      jobs.push_back(job);
    }
  });
  for (const Id id : missing) jobs.push_back({id});
  return jobs;
}

std::map<Id, Fate> Results::fates(std::span<const Id> ids) {
  std::map<Id, Fate> fates;
  for (const Id id : ids) fates[id] = Fate::dropped;
  for_each_list(ids, [&](const std::string& list) {
    const Rows rows = database_.query(
        "select id, server_state, outcome from result force index (primary) where id in " + list);
    for (const Rows::Row& row : rows.all()) fates[row.whole(0U)] = fate_in(row);
  });
  return fates;
}

Work Results::fetch(std::span<const Id> ids) {
  Rows rows = database_.query(
      fmt::format("select {}, r.report_deadline res_report_deadline, w.* from result r force index (primary) "
                  "{} where r.id in ({})",
                  job_columns, job_joins, ids.empty() ? "0" : fmt::format("{}", fmt::join(ids, ","))));
  return {jobs_in(rows), std::move(rows)};
}

Id Results::last_id() { return database_.query("select max(id) from result")[0].whole(0U); }

std::vector<Job> Results::newer_than(Id id, std::size_t limit) {
  return jobs_in(database_.query(
      fmt::format("select {} from result r force index (primary) {} where r.id > {} order by r.id limit {}",
                  job_columns, job_joins, id, limit)));
}

std::vector<IndexEntry> Results::unsent_between(Id after, Id last) {
  return entries_in(
      database_.query(fmt::format("select priority, id from result force index (primary) where id > {} and "
                                  "id <= {} and server_state = {}",
                                  after, last, state_unsent)));
}

std::vector<Job> Results::jobs_below(IndexEntry from, std::size_t limit) {
  return jobs_in(database_.query(fmt::format("select {} from {} {} {}", job_columns, by_priority(), job_joins,
                                             past(from, Direction::down, limit))));
}

std::vector<IndexEntry> Results::entries_past(IndexEntry from, Direction direction, std::size_t limit) {
  return entries_in(database_.query(
      fmt::format("select r.priority, r.id from {} {}", by_priority(), past(from, direction, limit))));
}

std::vector<IndexEntry> Results::unsent_of_app(Id app, Id after, std::size_t limit) {
  if (indexes_.by_app.empty()) return {};
  return entries_in(
      database_.query(fmt::format("select priority, id from result force index ({}) where appid = {} and "
                                  "server_state = {} and id > {} order by id limit {}",
                                  indexes_.by_app, app, state_unsent, after, limit)));
}

std::vector<IndexEntry> Results::edges(std::span<const std::int32_t> priorities, Direction direction,
                                       std::size_t limit) {
  std::vector<std::string> probes;
  for (const std::int32_t priority : priorities) {
    probes.push_back(
        fmt::format("(select r.priority, r.id from {0} where r.server_state = {1} and r.priority {2} {3} "
                    "order by r.priority {4}, r.id {4} limit {5})",
                    by_priority(), state_unsent, direction == Direction::up ? ">" : "<=", priority,
                    direction == Direction::up ? "asc" : "desc", limit));
  }
  if (probes.empty()) return {};
  return entries_in(database_.query(fmt::format("{}", fmt::join(probes, " union all "))));
}

std::vector<IndexEntry> Results::changed_within(std::int64_t seconds, std::size_t limit) {
  return entries_in(
      database_.query(fmt::format("select priority, id from result force index ({}) where server_state = {} "
                                  "and mod_time >= now() - interval {} second limit {}",
                                  indexes_.by_change, state_unsent, seconds, limit)));
}

void Results::retire(std::span<const Id> ids) {
  for_each_list(ids, [&](const std::string& list) {
    database_.query(
        fmt::format("update result force index (primary) set server_state = {}, outcome = {} where id in {} "
                    "and server_state = {}",
                    state_over, outcome_not_needed, list, state_unsent));
  });
}

void Results::uncommit(Id workunit) {
  database_.query(
      fmt::format("update workunit set hr_class = 0, target_nresults = target_nresults + 1, transition_time "
                  "= unix_timestamp() where id = {} and hr_class <> 0",
                  workunit));
}

std::string Results::past(IndexEntry from, Direction direction, std::size_t limit) {
  return fmt::format(
      "where r.server_state = {0} and (r.priority {1} {2} or r.priority = {2} and r.id {1} {3}) order by "
      "r.priority {4}, r.id {4} limit {5}",
      state_unsent, direction == Direction::up ? ">" : "<", from.priority, from.id,
      direction == Direction::up ? "asc" : "desc", limit);
}

std::string Results::by_priority() const {
  return fmt::format("result r force index ({})", indexes_.by_priority);
}

std::map<Id, std::int64_t> backlogs(Connection& database) {
  std::map<Id, std::int64_t> counts;
  const Rows rows = database.query(
      fmt::format("select b.user_id, r.jobs from (select batch, count(*) jobs from result where server_state "
                  "= {} group by batch) r left join batch b on b.id = r.batch",
                  state_unsent));
  for (const Rows::Row& row : rows.all()) counts[row.whole(0U)] += row.whole(1U);
  return counts;
}

std::map<Id, double> read_quotas(Connection& database) {
  std::map<Id, double> quotas;
  const Rows rows = database.query("select user_id, quota from user_submit");
  for (const Rows::Row& row : rows.all()) quotas[row.whole(0U)] = row.real(1U);
  return quotas;
}

bool is_known_user(Connection& database, Id user) {
  return database
             .query(fmt::format(
                 "select 1 from user where id = {0} union select 1 from user_submit where user_id = {0} "
                 "union select 1 from batch where user_id = {0}",
                 user))
             .size() > 0;
}

std::map<Id, std::string> user_names(Connection& database, std::span<const Id> users) {
  std::map<Id, std::string> names;
  for_each_list(users, [&](const std::string& list) {
    const Rows rows = database.query("select id, name from user where id in " + list);
    for (const Rows::Row& row : rows.all()) names[row.whole(0U)] = row[1U];
  });
  return names;
}

}  // namespace fairfeed::boinc
