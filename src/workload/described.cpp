// A workload that is described in TOML rather than recorded.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "core/limits.h"
#include "text/utf8.h"
#include "workload/distribution.h"
#include "workload/trace_builder.h"

namespace fairfeed::workload {
namespace {

using document::Document;
using Seconds = std::chrono::duration<double>;

enum class Arrivals : std::uint8_t { together, regular, poisson };

constexpr auto most_jobs = static_cast<std::int64_t>(limits::max_simulated_jobs);
constexpr double forever = std::numeric_limits<double>::infinity();

// The settings of one [user.NAME] table.
struct Habits {
  std::string name;
  toml::source_position where{};
  std::optional<std::int64_t> copies;
  std::int64_t jobs = most_jobs;
  Arrivals arrivals = Arrivals::together;
  double every = 0;
  std::int64_t at_a_time = 1;
  double from = 0;
  double until = forever;
  Distribution runtime;
  double estimate = 0;
  std::int64_t priority = 0;
  std::map<std::string, std::vector<std::string>> labels;  // each job gets one of the values

  [[nodiscard]] double expected_jobs() const {
    const double by_time =
        every > 0 ? (std::max(until - from, 0.0) / every + 1) * static_cast<double>(at_a_time) : forever;
    return std::min(static_cast<double>(jobs), by_time) * static_cast<double>(copies.value_or(1));
  }
};

class Description {
 public:
  explicit Description(const Document& document) : document_(document) {
    const toml::table& top = document.top();
    if (top.contains("node")) {
      document.refuse(top.find("node")->first, "this is a policy, not a trace", "name it after --policy");
    }
    document.allow_only(top, {"seed", "until", "user"});
    if (const toml::node* value = top.get("seed")) {
      seed = static_cast<std::uint64_t>(document.whole(*value, 0, std::numeric_limits<std::int64_t>::max()));
    }
    if (!top.contains("user")) {
      document.refuse(toml::source_position{1, 1}, "the workload has no users",
                      R"(add [user.ann], with jobs = 100 and runtime = "1s")");
    }
    const double until = seconds(top, "until", forever);
    for (const auto& [name, value] : document.table(*top.get("user"), "[user.ann]"))
      users.push_back(read_user(name, value, until));
    std::ranges::sort(users, {}, [](const Habits& user) {
      return std::pair{user.where.line, user.where.column};
    });
    check_size();
    check_names();
  }

  std::uint64_t seed = 0;
  std::vector<Habits> users;

 private:
  [[nodiscard]] double seconds(const toml::table& table, std::string_view key, double otherwise) const {
    return table.contains(key) ? read_seconds(document_, *table.get(key)) : otherwise;
  }

  [[nodiscard]] std::string plain_text(const toml::node& value, std::string_view text) const {
    if (text.find('\0') != std::string::npos) document_.refuse(value, "this holds a NUL", "take it out");
    return std::string{text::trimmed(text)};
  }

  [[nodiscard]] Habits read_user(const toml::key& name, const toml::node& value, double until) const {
    if (!value.is_table() || text::trimmed(name.str()).empty())
      document_.refuse(name, "a user needs a name", "put this under [user.NAME]");
    const toml::table& table = *value.as_table();
    document_.allow_only(table, {"copies", "jobs", "arrivals", "every", "at_a_time", "from", "until",
                                 "runtime", "estimate", "priority", "labels"});
    Habits user{plain_text(value, name.str()), name.source().begin};
    if (const toml::node* copies = table.get("copies"))
      user.copies = document_.whole(*copies, 1, limits::max_described_users);
    if (const toml::node* jobs = table.get("jobs")) user.jobs = document_.whole(*jobs, 0, most_jobs);
    if (const toml::node* priority = table.get("priority"))
      user.priority = document_.whole(*priority, -limits::max_priority, limits::max_priority);
    user.from = seconds(table, "from", 0);
    user.until = seconds(table, "until", until);
    if (user.from >= user.until)
      document_.refuse(name, "this user's jobs would all arrive too late",
                       R"(make "from" earlier than "until")");
    user.estimate = seconds(table, "estimate", 0);
    read_arrivals(name, table, user);
    if (!table.contains("runtime"))
      document_.refuse(name, "this user has no \"runtime\"", R"(add a line like runtime = "1s")");
    user.runtime = read_distribution(document_, *table.get("runtime"));
    if (const toml::node* labels = table.get("labels")) read_labels(*labels, user);
    return user;
  }

  void read_arrivals(const toml::key& name, const toml::table& table, Habits& user) const {
    user.every = seconds(table, "every", 0);
    if (table.contains("every")) user.arrivals = Arrivals::poisson;
    if (const toml::node* kind = table.get("arrivals")) {
      user.arrivals =
          static_cast<Arrivals>(document_.choice(*kind, "arrivals", {"together", "regular", "poisson"}));
    }
    if (const toml::node* count = table.get("at_a_time"))
      user.at_a_time = document_.whole(*count, 1, most_jobs);

    const bool together = user.arrivals == Arrivals::together;
    for (const char* key : {"every", "at_a_time"}) {
      if (!together || !table.contains(key)) continue;
      document_.refuse(table.find(key)->first, fmt::format("jobs that arrive together have no {}", key),
                       R"(remove it, or set arrivals = "poisson" and every)");
    }
    if (!together && user.every < 1e-6) {
      document_.refuse(name, "this user's arrivals need a gap of a microsecond or more",
                       R"(add a line like every = "10s")");
    }
    if (!table.contains("jobs") && (together || user.until == forever)) {
      document_.refuse(
          name, "this user's jobs never end",
          together ? "add a line like jobs = 100" : R"(add a line like jobs = 100, or until = "1h")");
    }
  }

  void read_labels(const toml::node& labels, Habits& user) const {
    const auto written = [&](const toml::node& value) {
      if (value.is_integer()) return std::to_string(value.as_integer()->get());
      if (value.is_floating_point()) return fmt::to_string(value.as_floating_point()->get());
      return plain_text(value, document_.string(value, "physics"));
    };
    for (const auto& [key, value] : document_.table(labels, R"({ team = "physics", cpus = [1, 2, 4] })")) {
      std::vector<std::string>& values = user.labels[text::folded(key.str())];
      if (!value.is_array()) {
        values.push_back(written(value));
        continue;
      }
      for (const toml::node& choice : *value.as_array()) values.push_back(written(choice));
      if (values.empty()) document_.refuse(value, "this list is empty", "write one like [1, 2, 4]");
    }
  }

  void check_names() const {
    std::map<std::string_view, std::int64_t> copies;
    for (const Habits& user : users) copies[user.name] = user.copies.value_or(0);
    for (const Habits& user : users) {
      const std::size_t dash = user.name.rfind('-');
      const auto original = copies.find(std::string_view{user.name}.substr(0, dash));
      if (user.copies || dash == std::string::npos || original == copies.end()) continue;
      std::int64_t copy = 0;
      std::from_chars(&user.name[dash + 1], user.name.data() + user.name.size(), copy);
      if (copy > 0 && copy <= original->second && std::to_string(copy) == user.name.substr(dash + 1))
        document_.refuse(user.where, "a copy of another user has this name", "choose another");
    }
  }

  void check_size() const {
    double jobs = 0;
    std::int64_t count = 0;
    for (const Habits& user : users) {
      jobs += user.expected_jobs();
      count += user.copies.value_or(1);
      if (jobs < most_jobs && count <= limits::max_described_users) continue;
      document_.refuse(
          user.where,
          fmt::format("the workload is over the limit of {} jobs or {} users", text::format_count(most_jobs),
                      text::format_count(limits::max_described_users)),
          "describe fewer, or a shorter time");
    }
  }

  const Document& document_;
};

// Generates one user's jobs. Arrivals, run times and each label have their own random sequence, so changing
// one leaves the others as they were.
void play(const Habits& habits, const std::string& user, std::uint64_t seed, Location where,
          TraceBuilder& builder) {
  const auto dice_for = [&](const std::string& what) { return Dice{seed, user + '\0' + what}; };
  Dice gaps = dice_for("arrival");
  Dice runtimes = dice_for("runtime");
  std::vector<Dice> picks;
  for (const std::string& label : builder.labels()) picks.push_back(dice_for(label));

  TraceRow row{.where = where,
               .user = user,
               .estimate = checked_runtime(Seconds{habits.estimate}),
               .priority = habits.priority,
               .labels = std::vector<std::string>(picks.size())};
  double gaps_passed = 0;
  for (std::int64_t job = 0; job < habits.jobs; ++job) {
    if (job % habits.at_a_time == 0) {
      gaps_passed += habits.arrivals == Arrivals::poisson ? gaps.exponential()
                                                          : std::min<double>(static_cast<double>(job), 1);
    }
    const Seconds arrival{habits.from + gaps_passed * habits.every};
    if (arrival.count() >= habits.until || arrival > limits::max_arrival) return;
    row.arrival = checked_arrival(arrival);
    row.runtime = checked_runtime(Seconds{habits.runtime(runtimes)});
    for (std::size_t i = 0; i < picks.size(); ++i) {
      const auto found = habits.labels.find(builder.labels()[i]);
      if (found != habits.labels.end()) row.labels[i] = found->second[picks[i].below(found->second.size())];
    }
    builder.add(row);
  }
}

}  // namespace

bool looks_like_workload(const std::vector<std::string>& lines) {
  for (const std::string& whole : lines) {
    const std::string_view line = text::trimmed(whole);
    if (line.empty() || line.starts_with('#')) continue;
    const std::string_view key = text::trimmed(line.substr(0, line.find_first_of("=.]")));
    constexpr std::array<std::string_view, 9> starts{"seed",   "until", "user", "[user", "[users",
                                                     "[[user", "[node", "root", "demand"};
    return key.size() < line.size() && std::ranges::find(starts, key) != starts.end();
  }
  return false;
}

void read_workload(Lines& lines, TraceBuilder& builder) {
  const std::string text = lines.rest(limits::max_policy_bytes);
  const std::string_view file = lines.where().file;
  const Document document{std::string{file}, text};
  const Description description{document};
  for (const Habits& habits : description.users) {
    for (std::int64_t copy = 1; copy <= habits.copies.value_or(1); ++copy) {
      play(habits, habits.copies ? fmt::format("{}-{}", habits.name, copy) : habits.name, description.seed,
           {file, habits.where.line}, builder);
    }
  }
}

}  // namespace fairfeed::workload
