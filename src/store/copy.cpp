#include "store/copy.h"

#include <array>
#include <numeric>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "store/ids.h"

namespace fairfeed::store {
namespace {

struct Table {
  std::string_view name;
  std::string_view columns;
  std::string_view types;  // a letter per column: integer, real, text, bytes (y) or blob
};

constexpr std::array copied_tables{
    Table{"setting", "name, value", "tt"},
    Table{"submission", "id, at_us", "ii"},
    Table{"file", "id, name, decimal_mark", "iyt"},
    Table{"stream", "id, keys, \"user\", grouping, need", "ittit"},
    Table{
        "job",
        "id, name, alias, \"user\", command, timeout_us, retries, priority, stream, cost, submission, file, "
        "line, batch, "
        "labels, sort, estimate_us, key, submitter, submitted_us, details",
        "itttyiiiiiiiittiittit"},
    Table{
        "waiting",
        "stream, rank, sort, job, cost, estimate_us, attempts, failures, losses, kind, timeout_us, since_us",
        "iiiiiiiiiiii"},
    Table{"claim", "job, attempts, failures, losses", "iiii"},
    Table{"attempt",
          "job, number, verdict, ending, code, started_us, runtime_us, ended_us, reason, cpu_us, peak_memory",
          "iiiiiiiitii"},
    Table{"news", "id, stream, rank, job, count, sort", "iiiiii"},
    Table{"standing", "path, basis, usage, carry, floor", "ttbib"},
    Table{"held", "job, until_us, blockers, attempts, failures, losses, stream", "iiiiiii"},
    Table{"dependency", "after, job", "ii"},
    Table{"ended", "job", "i"},
    Table{"upload", "id, submitter, state, touched_us", "itii"},
    Table{"staged", "first, last, upload", "iii"},
    Table{"tally", "\"user\", staged, unfinished, done, failed, cancelled, ran, service_us", "tiiiiiii"},
    Table{"member", "\"user\", share, paused, labels", "trit"},
    Table{"token", "id, hash, role, \"user\", account, any_user, created_us", "ibittii"},
    Table{"journal", "book, id, entries", "tib"},
    Table{"receipt", "period, name, reply", "ibt"},
    Table{"event", "last, count, at_us, entries", "iiib"},
    Table{"machine", "id, worker, has, slots, from_us, until_us", "iitiii"},
    Table{"environment", "id, jobs, json", "iit"},
    Table{"barrier", "id, kind, submitter, batch, bound, state, is_due, passed, worst, running",
          "iittiiiiii"},
    Table{"casualty", "job, cause", "ii"},
    Table{"retried_cause", "job", "i"},
    Table{"daily_usage", "day, \"user\", team, batch, jobs, waited, longest_wait, ran, gpus, cpus, cpu_time",
          "itttirrrrrr"},
    Table{"schedule", "submitter, name, next_us, last_job, note, definition", "ttiitt"},
    Table{"spending", "budget, marks", "tb"},
    Table{"live_key", "job, submitter, \"user\", name, place", "ittti"},
    Table{"result", "job, attempt, start, bytes", "iiib"},
    Table{"member_details", "\"user\", json", "tt"},
    Table{"arrival", "job", "i"},
    Table{"log", "job, attempt, up_to, bytes", "iiib"},
};

Value value_in(const Statement& row, int column, char letter) {
  Value value{static_cast<Value::Type>(std::string_view{"irtyb"}.find(letter)), row.is_null(column)};
  if (value.type == Value::Type::integer) value.integer = row.integer(column);
  if (value.type == Value::Type::real) value.real = row.real(column);
  if (value.type >= Value::Type::text) value.text = row.text(column);
  return value;
}

void copy_table(const Table& table, Database& from, Database& to, const Pulse& pulse) {
  std::vector<std::size_t> numbers(table.types.size());
  std::iota(numbers.begin(), numbers.end(), 1);
  const std::string into = fmt::format("INSERT INTO {} ({})", table.name, table.columns);
  Statement insert =
      to.prepare(Operation{table.name, fmt::format("{} VALUES (${})", into, fmt::join(numbers, ", $")),
                           fmt::format("{} SELECT unnest(${})", into, fmt::join(numbers, "), unnest($"))});
  std::vector<Value> values;
  std::size_t rows = 0;
  from.scan(fmt::format("SELECT {} FROM {}", table.columns, table.name))
      .with()
      .each([&](const Statement& row) {
        values.clear();
        for (const char letter : table.types)
          values.push_back(value_in(row, static_cast<int>(values.size()), letter));
        insert.post_values(values);
        if (++rows % 1'000 == 0) pulse();
      });
}

}  // namespace

void copy_tables(Database& from, Database& to, WithLogs logs, const Pulse& pulse) {
  from.begin_reading();
  for (const Table& table : copied_tables) {
    to.prepare(fmt::format("DELETE FROM {}", table.name)).run();
    if (table.name != "log" || logs == WithLogs::yes) copy_table(table, from, to, pulse);
  }
  note_last_job(to, last_job_id(from));
  to.driver().skip_stored_ids(to);
  from.roll_back();
}

}  // namespace fairfeed::store
