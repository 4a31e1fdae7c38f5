// `fairfeed ps` and `fairfeed workers`
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/queue/session.h"
#include "queue/capacity.h"
#include "text/numbers.h"

namespace fairfeed::cli {
namespace {

std::string waits_for(const Json& job) {
  const std::map<std::string, std::string> phrases{{"after", "waits for other jobs"},
                                                   {"at", "waits for its time"},
                                                   {"backoff", "waits to be retried"},
                                                   {"behind", "others' turn comes first"},
                                                   {"budget", "its budget is spent"},
                                                   {"limit", "at a limit of the policy"},
                                                   {"max_running", "its batch is at its limit"},
                                                   {"no_place", "the policy has no place for it"},
                                                   {"no_server", "no server is starting jobs"},
                                                   {"no_worker", "no machine can take it"},
                                                   {"own_line", "behind its user's other jobs"},
                                                   {"paused", "paused"},
                                                   {"pilots", "waits for a pilot"},
                                                   {"rate", "at a rate of the policy"},
                                                   {"workers_busy", "next, when there is room"}};
  const std::string cause = shown(job.at("cause"));
  const std::string phrase = phrases.contains(cause) ? phrases.at(cause) : cause;
  return job.at("starts_in").is_null() ? phrase
                                       : phrase + "; starts in about " + time_cell(job.at("starts_in"));
}

std::string gpus_cell(const Json& job) {
  const double count = job.at("need").value("gpus", 0.0);
  const std::vector<int> indexes = job.at("devices").value("gpus", std::vector<int>{});
  if (count == 0) return "-";
  return indexes.empty() ? fmt::format("{}", count) : fmt::format("{} [{}]", count, fmt::join(indexes, ","));
}

std::string devices_cell(const Json& worker) {
  Words parts;
  for (const auto& [name, amount] : worker.at("has").items()) {
    if (!queue::is_device(name)) continue;
    const std::vector<int> others = worker.at("passed_over").value(name, std::vector<int>{});
    parts.push_back(fmt::format("{} of {} {}", worker.at("free").value(name, 0.0),
                                amount.get<double>() + static_cast<double>(others.size()),
                                text::printable(name)));
    if (!others.empty()) parts.back() += fmt::format(" (something else is using {})", fmt::join(others, ","));
  }
  return parts.empty() ? "-" : fmt::to_string(fmt::join(parts, ", "));
}

Words worker_cells(const Json& worker) {
  const auto free_of = [&](const char* name, auto show) {
    const Json& has = worker.at("has");
    return has.contains(name)
               ? show(worker.at("free").value(name, 0.0)) + " of " + show(has.at(name).get<double>())
               : "-";
  };
  std::string state = shown(worker.at("state"));
  if (const Json& silence = worker.at("silent_for"); !silence.is_null())
    state += " for " + time_cell(silence);
  if (const Json left = worker.value("time_left", Json{}); !left.is_null())
    state += ", " + time_cell(left) + " left";
  if (worker.contains("reason"))
    state += " (" + text::clipped(worker.at("reason").get<std::string>(), 60) + ")";
  return {shown(worker.at("name")),
          state,
          worker.at("running").dump() + " of " + worker.at("seats").dump(),
          free_of("cpus", [](double count) { return fmt::format("{}", count); }),
          free_of("memory", text::format_size),
          devices_cell(worker)};
}

// `said` has {0} for the worker's name, and {1} for its number of jobs.
int mark_worker(const QueueFlags& flags, const std::string& how, std::string_view said) {
  const Json reply = Session{flags}.post("/v1/workers/" + how, {{"name", flags.name.value_or("")}});
  return print_either(flags, reply,
                      fmt::format(fmt::runtime(said), shown(reply.at("name")),
                                  text::format_count(reply.at("running"), "job")));
}

}  // namespace

int show_activity(const QueueFlags& flags) {
  const Json reply = Session{flags}.get("/v1/ps", {{"limit", flags.limit.value_or("20")}});
  Cells cells{{"id", "user", "state", "gpus", "time", "worker, or why it waits", "job"}};
  for (const Json& job : reply.at("jobs")) {
    cells.push_back({job.at("id").dump(), text::clipped(job.at("user").get<std::string>(), 32),
                     shown(job.at("state")), gpus_cell(job), time_cell(job.at("time")),
                     job.at("state") == "running"
                         ? shown(job.at("worker")) + (job.at("cause") == "silent" ? ", which is silent" : "")
                         : waits_for(job),
                     job.at("command").is_null() ? "-" : command_cell(job.at("command"), 40)});
  }
  const std::int64_t more = reply.at("more");
  return print_either(
      flags, reply,
      table_of(cells, cells[0].size()) +
          (more > 0 ? "\nand " + text::format_count(more, "more job") + "; --limit shows more" : ""));
}

int list_workers(const QueueFlags& flags) {
  Session session{flags};
  const Json reply = session.get("/v1/workers");
  Cells cells{{"name", "state", "jobs", "free cpus", "free memory", "free devices"}};
  for (const Json& worker : reply.at("workers")) cells.push_back(worker_cells(worker));
  std::string remarks = session.is_served() ? "" : "\nno server is running";
  for (const Json& pool : reply.value("pools", Json::array())) {
    remarks += fmt::format("\nthe pool {} runs up to {}", shown(pool.at("name")),
                           text::format_count(pool.at("max"), "pilot"));
    if (!pool.at("failure").is_null()) remarks += "; they are failing: " + shown(pool.at("failure"));
  }
  return print_either(flags, reply, table_of(cells, cells[0].size()) + remarks);
}

int drain_worker(const QueueFlags& flags) {
  return mark_worker(flags, "drain", "{0} gets no more jobs; it has {1} running");
}
int resume_worker(const QueueFlags& flags) { return mark_worker(flags, "resume", "{0} gets jobs again"); }
int declare_dead(const QueueFlags& flags) {
  return mark_worker(
      flags, "dead",
      "{0} is dead, with {1} to be queued again; `fairfeed workers resume {0}` brings it back");
}

}  // namespace fairfeed::cli
