// `fairfeed schedule add`, `list` and `remove`
#include <fmt/core.h>

#include "cli/queue/job_flags.h"
#include "job/codec.h"
#include "text/input_error.h"

namespace fairfeed::cli {
namespace {

// Returns the name of this machine's time zone, such as Europe/Paris.
std::string own_zone() {
  const char* set = std::getenv("TZ");  // NOLINT(concurrency-mt-unsafe): one thread
  std::error_code no_link;
  std::string zone = set != nullptr ? set : std::filesystem::read_symlink("/etc/localtime", no_link).string();
  constexpr std::string_view folder = "zoneinfo/";
  if (const std::size_t at = zone.find(folder); at != std::string::npos) zone.erase(0, at + folder.size());
  return zone.empty() ? "UTC" : zone.substr(zone.starts_with(':') ? 1 : 0);
}

}  // namespace

int add_schedule(const QueueFlags& flags) {
  if (flags.command.empty() != flags.payload.has_value())
    throw text::InputError(
        "fairfeed: give either the command after --, or --payload DATA; see fairfeed schedule add --help");
  const JobFlags job{flags};
  Json request{{"name", flags.name.value_or("")},
               {"cron", flags.cron.value_or("")},
               {"zone", flags.zone.value_or(own_zone())},
               {"job", job.as_given()}};
  if (const std::optional<job::Environment> environment = job.environment())
    request["environment"] = Json::parse(job::encode_environment(*environment));
  const Json reply = Session{flags, Session::IfAbsent::create}.post("/v1/schedules", request);
  return print_either(
      flags, reply,
      fmt::format("{} follows the clocks of {}, and is next due at {}", shown(reply.at("name")),
                  shown(reply.at("zone")), local_time(reply.at("next"))));
}

int list_schedules(const QueueFlags& flags) {
  const Json reply = Session{flags}.get("/v1/schedules");
  Cells cells{{"name", "owner", "cron", "zone", "next", "last job", "job"}};
  for (const Json& one : reply.at("schedules")) {
    cells.push_back(
        {shown(one.at("name")), shown(one.at("owner")), shown(one.at("cron")), shown(one.at("zone")),
         local_time(one.at("next")), one.at("last_job").is_null() ? "-" : one.at("last_job").dump(),
         work_cell(one, 40) + (one.at("note").is_null() ? "" : "  (" + shown(one.at("note")) + ")")});
  }
  return print_either(flags, reply, table_of(cells, cells[0].size()));
}

int remove_schedule(const QueueFlags& flags) {
  client::Query query{{"name", flags.name.value_or("")}};
  if (flags.user) query["owner"] = *flags.user;
  const Json reply = Json::parse(Session{flags}.send("DELETE", "/v1/schedules", query));
  return print_either(flags, reply, "removed " + shown(reply.at("removed")));
}

}  // namespace fairfeed::cli
