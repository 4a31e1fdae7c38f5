// `fairfeed status`, `jobs`, `logs` and `why`
#include <unistd.h>

#include <thread>

#include <fmt/core.h>

#include "cli/flag.h"
#include "cli/queue/session.h"
#include "client/log_reader.h"
#include "queue/capacity.h"
#include "text/numbers.h"
#include "text/say.h"
#include "text/table.h"

namespace fairfeed::cli {
namespace {

using namespace std::chrono_literals;

std::string status_text(const Json& status) {
  Cells cells{{"user", "share", "service", "queued", "running", "done", "failed", "oldest wait"}};
  const bool has_gpus = status.at("workers").at("has").contains("gpus");
  if (has_gpus) cells[0].emplace_back("gpus");
  for (const Json& user : status.at("users")) {
    const auto count = [&](const char* key) { return text::format_count(user.at(key).get<std::int64_t>()); };
    cells.push_back({text::clipped(user.at("user").get<std::string>(), 32) +
                         (user.at("paused") == true ? " (paused)" : ""),
                     user.at("share").is_null() ? "-" : fmt::format("{}", user.at("share").get<double>()),
                     time_cell(user.at("service")), count("queued"), count("running"), count("done"),
                     count("failed"), time_cell(user.at("oldest_wait"))});
    if (has_gpus)
      cells.back().push_back(fmt::format("{:g}", user.value("devices", Json::object()).value("gpus", 0.0)));
  }
  std::string lines;
  for (const std::string& line : cells.size() > 1 ? text::align(cells, 1) : Words{}) lines += line + '\n';

  const Json& total = status.at("total");
  const auto all = [&](const char* key) { return text::format_count(total.at(key).get<std::int64_t>()); };
  lines += fmt::format("{}{}: {} queued, {} running, {} done, {} failed, {} cancelled\n",
                       lines.empty() ? "" : "\n", text::format_count(status.at("user_count"), "user"),
                       all("queued"), all("running"), all("done"), all("failed"), all("cancelled"));
  const std::string workers =
      status.at("serving") == true
          ? fmt::format("workers for {} at once", text::format_count(status.at("workers").at("seats"), "job"))
          : "no server is running";
  lines += fmt::format("policy {}; {}{}", shown(status.at("policy")), workers,
                       status.at("paused") == true ? "; paused" : "");
  for (const char* kind : {"paused_handlers", "paused_labels"}) {
    for (const Json& name : status.value(kind, Json::array())) lines += "; " + shown(name) + " is paused";
  }
  const Json& resources = status.at("workers");
  for (const auto& [name, amount] : resources.at("has").items()) {
    if (!queue::is_device(name)) continue;
    lines += fmt::format("; {} of {} {} free", resources.at("free").at(name).get<double>(),
                         amount.get<double>(), text::printable(name));
  }
  if (!status.value("leader", Json{}).is_null()) lines += "; led by " + shown(status.at("leader"));
  if (const std::int64_t uploading = status.value("uploading", std::int64_t{}); uploading > 0)
    lines += "; " + text::format_count(uploading, "more job") + " being uploaded";
  if (!status.at("failure").is_null())
    return lines + "\nthe queue cannot be written: " + shown(status.at("failure"));
  return status.value("damage", Json{}).is_null() ? lines : lines + "\n" + shown(status.at("damage"));
}

std::string progress_text(const Json& progress) {
  std::string message = text::clipped(progress.at("message").get<std::string>(), 80);
  if (progress.at("fraction").is_null()) return message;
  return fmt::format("{:.0f}%{}{}", 100 * progress.at("fraction").get<double>(), message.empty() ? "" : ": ",
                     message);
}

std::string jobs_text(const Json& jobs) {
  Cells cells{{"id", "user", "batch", "state", "took", "job"}};
  const double now = std::chrono::duration<double>(job::wall_now().time_since_epoch()).count();
  for (const Json& job : jobs) {
    Json took = job.at("attempts").empty() ? Json{} : job.at("attempts").back().at("runtime");
    if (job.at("state") == "running" && !job.at("started").is_null())
      took = std::max(now - job.at("started").get<double>(), 0.0);
    std::string what = work_cell(job, 60);
    if (job.at("state") == "failed")
      what += "  (" + text::clipped(job.at("reason").get<std::string>(), 80) + ")";
    if (const Json progress = job.value("progress", Json{}); !progress.is_null())
      what += "  (" + progress_text(progress) + ")";
    cells.push_back({job.at("id").dump(), shown(job.at("user")),
                     shown(job.at("batch")).empty() ? "-" : shown(job.at("batch")), shown(job.at("state")),
                     time_cell(took), what});
  }
  return table_of(cells, cells[0].size());
}

// A log may be another user's, so on a terminal all control characters but line ends and tabs are escaped.
void print_log(std::string_view bytes) {
  if (::isatty(STDOUT_FILENO) == 0) return print(bytes);
  std::string safe;
  for (std::size_t end = 0; (end = bytes.find_first_of("\n\r\t")) != std::string_view::npos;
       bytes.remove_prefix(end + 1)) {
    safe += text::printable(bytes.substr(0, end)) + bytes[end];
  }
  print(safe + text::printable(bytes));
}

std::string job_path(const QueueFlags& flags) {
  return fmt::format("/v1/jobs/{}", whole_flag("JOB", flags.ids.at(0), 1, limits::max_whole));
}

}  // namespace

int show_queue(const QueueFlags& flags) {
  Session session{flags};
  if (flags.watch) session.outlast_restarts(Session::for_ever);
  client::Query query;
  if (flags.user) query["user"] = *flags.user;
  if (flags.limit) query["limit"] = *flags.limit;
  if (flags.offset) query["offset"] = *flags.offset;
  for (;; std::this_thread::sleep_for(1s)) {
    const Json status = session.get("/v1/status", query);
    if (!flags.watch) return print_either(flags, status, status_text(status));
    print(flags.json ? status.dump() + '\n'
                     : (::isatty(STDOUT_FILENO) != 0 ? "\x1b[H\x1b[2J" : "\n") + status_text(status) + '\n');
  }
}

int list_jobs(const QueueFlags& flags) {
  Session session{flags};
  const auto most =
      static_cast<std::size_t>(whole_flag("--limit", flags.limit.value_or("100"), 1, 1'000'000));
  client::Query query = filter_of(flags);
  if (flags.state) query["state"] = *flags.state;
  if (flags.after_id) query["after"] = *flags.after_id;
  Json jobs = Json::array();
  Json next;
  do {
    query["limit"] = std::to_string(std::min<std::size_t>(most - jobs.size(), limits::max_listed));
    const Json page = session.get("/v1/jobs", query);
    jobs.insert(jobs.end(), page.at("jobs").begin(), page.at("jobs").end());
    query["after"] = (next = page.at("next")).dump();
  } while (!next.is_null() && jobs.size() < most);
  print_either(flags, {{"jobs", jobs}, {"next", next}}, jobs_text(jobs));
  if (!next.is_null() && !flags.json) text::say("fairfeed: for more, add --after " + next.dump());
  return 0;
}

int show_logs(const QueueFlags& flags) {
  Session session{flags};
  if (flags.result) {
    const std::string result = session.send("GET", job_path(flags) + "/result");
    if (flags.json) return print_either(flags, {{"text", result}}, "");
    print_log(result);
    return 0;
  }
  if (flags.follow) session.outlast_restarts(Session::for_ever);
  client::LogReader log{session, whole_flag("JOB", flags.ids.at(0), 1, limits::max_whole)};
  const int latest = log.job().at("attempt");
  if (flags.attempt) log.keep_to(static_cast<int>(whole_flag("--attempt", *flags.attempt, 1, INT_MAX)));
  if (flags.attempt && !flags.follow && latest < log.attempt())
    refuse_flag("--attempt", *flags.attempt, "the job has not had so many");
  if (flags.tail) log.start_at_last(whole_flag("--tail", *flags.tail, 0, limits::max_whole));
  std::string kept;
  const auto take = [&](std::string_view bytes) {
    flags.json ? static_cast<void>(kept += bytes) : print_log(bytes);
  };
  if (flags.follow) log.follow(take);
  for (std::string bytes; !flags.follow && !(bytes = log.read()).empty();) take(bytes);
  return flags.json ? print_either(flags, {{"attempt", log.attempt()}, {"text", kept}}, "") : 0;
}

int show_why(const QueueFlags& flags) {
  const Json why = Session{flags}.get(job_path(flags) + "/why");
  return print_either(flags, why, shown(why.at("text")));
}

int show_link(const QueueFlags& flags) {
  client::Link link{address_of(flags)};
  const Json reply = link.post("/internal/links", {{"with_url", link.address().server.empty()}});
  std::string url = reply.at("url").is_null() ? link.server_in_use() : reply.at("url").get<std::string>();
  if (!url.ends_with('/')) url += '/';
  url += "#sign-in=" + reply.at("code").get<std::string>();
  const double lasts = reply.at("expires_in");
  if (!flags.json)
    text::say(fmt::format("fairfeed: this link signs you in, once, within {:.0f} minutes", lasts / 60));
  return print_either(flags, {{"url", url}, {"expires_in", lasts}}, text::printable(url));
}

}  // namespace fairfeed::cli
