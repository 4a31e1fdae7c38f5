// What workers ask for, and report.
#include <fmt/core.h>

#include "os/capped_file.h"
#include "os/disk.h"
#include "os/folder.h"
#include "queue/routes/routes.h"
#include "store/tokens.h"

namespace fairfeed::queue {
namespace {

using namespace std::chrono_literals;
using feeder::Ending;

void check_serving(const Call& call, bool to_write) {
  if (!call.engine.options.serving)
    throw Refusal(Fault::unavailable, "no server is running on this queue; start `fairfeed serve`");
  if (to_write && call.engine.feeder() == nullptr)
    throw Refusal(Fault::unavailable,
                  "the queue cannot be written just now; try again: " + call.engine.failure());
}

Offer offer_from(const Call& call, const Fields& fields) {
  const std::string takes = fields.has("takes") ? fields.text("takes") : "any";
  if (takes != "any" && takes != "commands" && takes != "payloads")
    refuse_field("takes", "must be commands, payloads or any");
  Offer offer{call.caller().id, fields.text("worker"), fields.resources("has"),
              kinds_for(call.engine.options, takes != "payloads", takes != "commands")};
  if (offer.name.empty() && !offer.has.empty())
    refuse_field("worker", R"(is needed with "has", to keep count of what is in use)");
  check_devices(offer.has);
  call.engine.resource_names.offer(offer.has);
  return offer;
}

// Nothing is changed until all have been read. A lease that is late, repeated or another's is stale, and so
// is one for which `act` returns false.
template <class Act>
Outcome for_each_lease(Call& call, const Fields& fields, Act act) {
  std::vector<std::string> tokens;
  for (const Json& token : fields.list("leases", limits::max_batch))
    tokens.push_back(text_in(token, "leases", limits::max_name_bytes));
  if (tokens.empty()) refuse_field("leases", "is missing or empty");
  Json stale = Json::array();
  Json stop = Json::array();
  for (const std::string& token : tokens) {
    Lease* lease = call.engine.crew.find(token, call.caller());
    if (lease == nullptr || lease->report || !act(job_of(token), *lease)) {
      stale.push_back(token);
    } else if (lease->stop || lease->was_told_of_timeout) {
      stop.push_back(token);
    }
  }
  return json_reply({{"stale", stale}, {"cancelled", stop}});
}

}  // namespace

std::vector<std::string_view> kinds_for(const Options& options, bool commands, bool payloads) {
  std::vector<std::string_view> kinds;
  if (commands) kinds.push_back(runs_commands);
  if (commands && options.runs_others) kinds.push_back(runs_guests);
  if (payloads) kinds.push_back(takes_payloads);
  return kinds;
}

Outcome lease_jobs(Call& call) {
  const Fields fields{call.input,
                      {"worker", "has", "takes", "seats", "max", "wait", "duration", "poll", "unanswered"}};
  check_serving(call, false);
  Poll poll{static_cast<std::size_t>(fields.whole("max", 1, limits::max_leases_at_once).value_or(1)),
            fields.duration("duration", limits::max_lease).value_or(30s),
            call.engine.now().steady + fields.duration("wait", limits::max_long_poll).value_or(0s),
            call.request.is_there,
            call.answer,
            fields.whole("poll", 1, limits::max_whole).value_or(0)};
  const std::vector<std::int64_t> unanswered = fields.wholes("unanswered", limits::max_unanswered_polls);
  if (poll.length < limits::min_lease) refuse_field("duration", "must be at least 0.1 seconds");
  const auto seats = static_cast<std::size_t>(fields.whole("seats", 1, limits::max_seats).value_or(0));
  Offer offer = offer_from(call, fields);
  offer.seats = seats;
  call.engine.writer.keep_part();  // so that nothing can fail once the crew has the answer
  call.engine.crew.take_back(offer.caller, unanswered);
  call.engine.crew.add_poll(offer, std::move(poll));
  return Taken{};
}

Outcome renew_leases(Call& call) {
  check_serving(call, false);
  return for_each_lease(call, {call.input, {"leases"}}, [&](JobId, Lease& lease) {
    call.engine.crew.renew(lease);
    lease.was_told_of_timeout = call.engine.now().steady >= lease.deadline;
    return true;
  });
}

// A worker that keeps the time itself says `in_time`, as its report may have waited for a log or a server.
Outcome complete_leases(Call& call) {
  check_serving(call, true);
  const bool in_time = in_query(call, "in_time") == "true";
  return for_each_lease(call, {call.input, {"leases"}}, [&](JobId job, Lease& lease) {
    const bool counts = in_time || !(lease.was_told_of_timeout || lease.is_late(call.engine.now().steady));
    call.engine.crew.end(job, {.ending = counts ? Ending::exited : Ending::timed_out});
    return counts;
  });
}

Outcome fail_leases(Call& call) {
  const Fields fields{call.input, {"leases", "ending", "code", "reason", "final"}};
  check_serving(call, true);
  const auto* ending =
      std::ranges::find(feeder::ending_names, fields.has("ending") ? fields.text("ending") : "exited");
  if (ending == feeder::ending_names.end())
    refuse_field("ending", "must be exited, signalled, timed_out, lost, interrupted or withdrawn");
  const feeder::Report report{.ending = static_cast<Ending>(ending - feeder::ending_names.begin()),
                              .code = static_cast<int>(fields.whole("code", 1, 255).value_or(1)),
                              .is_final = fields.flag("final"),
                              .reason = fields.text("reason", limits::max_reason_bytes)};
  return for_each_lease(call, fields, [&](JobId job, Lease& lease) {
    const bool was_stopped_for_time = lease.was_told_of_timeout && report.ending == Ending::interrupted;
    call.engine.crew.end(job, was_stopped_for_time ? feeder::Report{.ending = Ending::timed_out} : report);
    return true;
  });
}

// With an offset, a part that is sent twice is written once.
Outcome append_log(Call& call) {
  const Fields fields{call.input, {"offset"}};
  const Lease* lease = call.engine.crew.find(call.part, call.caller());
  if (lease == nullptr) throw Refusal(Fault::conflict, "that lease is over, so its log is closed");
  const store::LogId log{job_of(call.part), lease->attempt};
  const std::int64_t size = call.engine.logs->size(log);
  const std::int64_t written = size - fields.whole("offset", 0, limits::max_whole).value_or(size);
  const std::string_view body = call.request.body;
  std::string kept = written < 0 || written >= std::ssize(body)
                         ? ""
                         : os::within_limit(body.substr(static_cast<std::size_t>(written)), size,
                                            call.engine.options.log_limit);
  if (const std::filesystem::path& folder = call.engine.options.folder; !kept.empty() && !folder.empty()) {
    const os::DiskRoom room{folder};
    // A payload's log may be its result, so it is whole or refused, and may use more of the disk.
    if (!lease->need.contains(takes_payloads)) {
      kept = os::within_room(std::move(kept), room);
    } else if (!room.has_in_half_its_reserve(kept.size())) {
      throw Refusal(Fault::internal, "the server's disk is nearly full, so it takes no more logs for now");
    }
  }
  if (!kept.empty()) call.engine.logs->append(log, size, kept);
  return json_reply({{"size", size + std::ssize(kept)}});
}

Outcome open_board(Call& call) {
  const Fields fields{call.input, {"worker", "has", "takes"}};
  check_serving(call, false);
  if (!call.caller().is_local || call.caller().account != call.engine.options.owner) {
    throw Refusal(Fault::forbidden,
                  "the slots are only for a folder's owner, on its machine; lease jobs instead");
  }
  const Offer offer = offer_from(call, fields);
  os::Folder folder =
      os::Folder::at(call.engine.options.folder / "boards" / store::make_token().substr(3, 16));
  call.engine.crew.add_board(folder.path(), offer, true);
  folder.keep();
  return json_reply({{"folder", folder.path()}});
}

Outcome close_board(Call& call) {
  call.engine.crew.retire_board(call.part);
  return json_reply(Json::object());
}

}  // namespace fairfeed::queue
