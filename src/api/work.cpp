// The routes for workers: leasing jobs, renewing and ending leases, sending logs and results, opening slots,
// and reporting on pilots.
#include <fmt/core.h>

#include "api/routes.h"
#include "job/codec.h"
#include "os/folder.h"
#include "queue/demand.h"
#include "store/tokens.h"

namespace fairfeed::api {
namespace {

using namespace std::chrono_literals;
using job::Ending;

void check_serving(const Call& call, bool to_write) {
  call.service.check_serving();
  if (to_write && call.service.feeder() == nullptr)
    throw Refusal(Fault::unavailable,
                  "the queue cannot be written just now; try again: " + call.service.health().failure());
}

std::shared_ptr<const queue::HandlerList> handlers_from(const Call& call, const Fields& fields) {
  if (fields.has("handlers")) {
    std::vector<std::string> names;
    for (const Json& name : fields.list("handlers", limits::max_handlers_of_a_worker))
      names.push_back(text_in(name, "handlers", limits::max_name_bytes + 2));  // for the "*." of an ending
    return call.service.handler_lists().add(std::move(names));
  }
  if (!fields.has("handlers_id")) return nullptr;
  if (auto known = call.service.handler_lists().find(fields.text("handlers_id"))) return known;
  throw Refusal(Fault::conflict, R"(this server does not know that "handlers_id"; send "handlers" again)");
}

queue::Offer offer_from(const Call& call, const Fields& fields) {
  std::shared_ptr<const queue::HandlerList> handlers = handlers_from(call, fields);
  const std::string takes = fields.has("takes") ? fields.text("takes") : (handlers ? "payloads" : "any");
  if (handlers && takes != "payloads") refuse_field("takes", R"(must be payloads if there are "handlers")");
  if (takes != "any" && takes != "commands" && takes != "payloads")
    refuse_field("takes", "must be commands, payloads or any");
  queue::Offer offer{
      call.caller().id, fields.text("worker"), fields.resources("has"),
      queue::kinds_for(takes != "payloads", takes != "commands", call.service.options().runs_others)};
  offer.slots = static_cast<std::size_t>(fields.whole("seats", 1, limits::max_slots_of_a_worker).value_or(0));
  offer.alias = fields.text("name");
  offer.in_use = fields.devices("in_use");
  offer.time_left = fields.duration("time_left", limits::max_timeout);
  offer.is_evictable = fields.flag("evictable");
  offer.handlers = std::move(handlers);
  queue::check_devices(offer.has);
  return offer;
}

queue::Offer worker_from(const Call& call, const Fields& fields) {
  queue::Offer offer = offer_from(call, fields);
  if (offer.name.empty() && !offer.has.empty())
    refuse_field("worker", R"(is needed with "has", to keep count of what is in use)");
  if (offer.name.empty() && offer.time_left) refuse_field("worker", R"(is needed with "time_left")");
  return offer;
}

std::vector<std::string> tokens_in(const Fields& fields) {
  std::vector<std::string> tokens;
  for (const Json& token : fields.list("leases", limits::max_batch))
    tokens.push_back(text_in(token, "leases", limits::max_name_bytes));
  if (tokens.empty()) refuse_field("leases", "is missing or empty");
  return tokens;
}

// Returns the list of that name, which is empty or has an item for each lease.
const Json& one_for_each_lease(const Fields& fields, const char* name) {
  const Json& items = fields.list(name, limits::max_batch);
  if (!items.empty() && items.size() != fields.list("leases", limits::max_batch).size())
    refuse_field(name, "must have one item for each lease");
  return items;
}

std::vector<queue::Report> reports_in(const Call& call, const Fields& fields) {
  const Json& measurements = one_for_each_lease(fields, "measured");
  const Json& results = one_for_each_lease(fields, "results");
  std::vector<queue::Report> all(std::max(measurements.size(), results.size()));
  for (std::size_t index = 0; index < measurements.size(); ++index) {
    const Fields measured{measurements[index], {"runtime", "cpu_time", "peak_memory"}};
    all[index].runtime = measured.duration("runtime", limits::max_timeout).value_or(limits::max_timeout);
    if (const std::optional<Duration> time = measured.duration("cpu_time", Duration{limits::max_whole}))
      all[index].used = {*time, measured.whole("peak_memory", 0, limits::max_whole).value_or(0)};
  }
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (results[index].is_null()) continue;
    if (!results[index].is_string())
      refuse_field("results", "must have strings or nulls; put JSON or base64 inside a string");
    all[index].result = std::make_shared<const std::string>(results[index].get<std::string>());
    call.service.check_result(std::ssize(*all[index].result));
  }
  return all;
}

std::vector<std::optional<job::Progress>> progress_in(const Fields& fields) {
  std::vector<std::optional<job::Progress>> all;
  for (const Json& item : one_for_each_lease(fields, "progress")) {
    std::optional<job::Progress>& progress = all.emplace_back();
    if (item.is_null()) continue;
    const Fields said{item, {"fraction", "message"}};
    const std::optional<double> fraction = said.real("fraction");
    if (fraction && (*fraction < 0 || *fraction > 1)) refuse_field("fraction", "must be from 0 to 1");
    progress = {fraction, said.text("message", limits::max_progress_bytes)};
  }
  return all;
}

Reply reply_with(const queue::LeaseNews& news) {
  Json reply{{"stale", news.stale}, {"cancelled", news.to_stop}};
  if (!news.typed.empty()) reply["typed"] = news.typed;
  for (const auto& [lease, signals] : news.signals) {
    for (const job::Signal& signal : signals)
      reply["signals"][lease].push_back({{"signal", signal.number}, {"all", signal.is_for_all}});
  }
  return json_reply(reply);
}

queue::LeaseNews complete(const Call& call, const Json& given) {
  check_serving(call, true);
  const Fields fields{given, {"leases", "measured", "results"}};
  return call.service.complete(call.caller(), tokens_in(fields), in_query(call, "in_time") == "true",
                               reports_in(call, fields));
}

// The jobs that a worker completed in the request that asks for more.
struct Completion {
  std::vector<std::string> stale;
  bool is_stored = false;
  bool is_rolled_back = false;
};

// A poll whose completion is rolled back gets no jobs, so that its reply can be an error.
std::shared_ptr<const Completion> complete_first(const Call& call, const Fields& fields, queue::Poll& poll) {
  if (!fields.has("complete")) return nullptr;
  auto completion = std::make_shared<Completion>(Completion{complete(call, *fields.find("complete")).stale});
  call.service.transaction().after_commit([completion] { completion->is_stored = true; });
  call.service.transaction().on_rollback([completion] { completion->is_rolled_back = true; });
  poll.is_there = [completion, is_there = poll.is_there] {
    return !completion->is_rolled_back && is_there();
  };
  return completion;
}

Reply reply_with(std::span<const job::Launch> launches, const queue::HandlerList* handlers,
                 const Completion* completion) {
  text::JsonWriter json;
  json.begin_object().key("jobs").begin_array();
  for (const job::Launch& launch : launches) job::write_lease(json, launch);
  json.end_array();
  if (!launches.empty()) json.member("log_limit", launches[0].log_limit);
  if (handlers != nullptr) json.member("handlers_id", handlers->id);
  if (completion != nullptr) {
    json.key("stale").begin_array();
    for (const std::string& lease : completion->stale) json.value(lease);
    json.end_array();
  }
  return {200, json.end_object().take() + '\n'};
}

// A request for leases, which outlives its poll until their commit has ended.
struct Asking {
  Service& service;
  queue::Offer offer;
  queue::Poll poll;
  Answer answer;
  std::shared_ptr<const Completion> completion;
};

// The reply is written while the commit of its leases is in flight, and sent when that has ended. If the
// database refuses the commit, the worker goes on waiting, as if nothing had been picked.
queue::Poll poll_for(const std::shared_ptr<const Asking>& asking) {
  using Fate = store::Transaction::Fate;
  queue::Poll poll = asking->poll;
  poll.answer = [asking](std::span<const job::Launch> launches) {
    Reply reply = reply_with(launches, asking->offer.handlers.get(), asking->completion.get());
    asking->service.transaction().after_commit_in_flight(
        [asking, has_jobs = !launches.empty(), reply = std::move(reply)](Fate fate) mutable {
          const bool has_completed = !asking->completion || asking->completion->is_stored;
          if (has_completed && (fate == Fate::stored || !has_jobs)) return asking->answer(std::move(reply));
          if (has_completed && fate == Fate::rolled_back)
            return asking->service.poll_again(asking->offer, poll_for(asking));
          asking->answer(reply_to(Refusal(Fault::no_answer,
                                          "the database did not confirm the commit, so the request may or "
                                          "may not have taken effect; try again")));
        });
  };
  return poll;
}

}  // namespace

Result report_pilots(Call& call) {
  const Fields fields{call.input,
                      {"pool", "controller", "duration", "max", "has", "takes", "seats", "time_left",
                       "pending", "ended", "failure"}};
  check_serving(call, true);
  queue::Pool pool{fields.required("pool"), fields.required("controller"),
                   call.service.now().steady + fields.duration("duration", limits::max_lease).value_or(1min),
                   offer_from(call, fields), fields.whole("max", 0, limits::max_pilots).value_or(1)};
  pool.offer.slots = std::max<std::size_t>(pool.offer.slots, 1);
  pool.failure = fields.text("failure", limits::max_reason_bytes);
  for (const Json& item : fields.list("pending", limits::max_pilots)) {
    const Fields pilot{item, {"name", "reason"}};
    pool.pending[pilot.required("name")] = pilot.text("reason", limits::max_reason_bytes);
  }
  std::vector<std::string> connected;
  for (const auto& [key, worker] : call.service.dispatcher().workers()) {
    if (pool.pending.erase(worker.alias) > 0) connected.push_back(worker.alias);
  }
  call.service.report_pool(pool, fields.names("ended", limits::max_pilots));
  return json_reply({{"wanted", queue::demand_for(call.service, pool)}, {"connected", connected}});
}

Result lease_jobs(Call& call) {
  const Fields fields{
      call.input,
      {"worker", "has", "takes", "seats", "max", "wait", "duration", "poll", "unanswered", "name", "in_use",
       "grows", "holding", "time_left", "evictable", "handlers", "handlers_id", "complete"}};
  check_serving(call, false);
  queue::Offer offer = worker_from(call, fields);
  queue::Poll poll{static_cast<std::size_t>(fields.whole("max", 1, limits::max_leases_at_once).value_or(1)),
                   {fields.duration("duration", limits::max_lease).value_or(30s), fields.flag("grows")},
                   call.service.now().steady + fields.duration("wait", limits::max_long_poll).value_or(0s),
                   call.request.is_there,
                   {},
                   [answer = call.answer](const Refusal& refusal) { answer(reply_to(refusal)); },
                   fields.whole("poll", 1, limits::max_whole).value_or(0)};
  const std::vector<std::int64_t> unanswered = fields.wholes("unanswered", limits::max_unanswered_polls);
  if (poll.terms.length < limits::min_lease) refuse_field("duration", "must be at least 0.1 seconds");
  if (fields.has("holding") && offer.name.empty()) refuse_field("worker", R"(is needed with "holding")");
  std::optional<std::vector<std::string>> holding;
  if (fields.has("holding")) holding = fields.names("holding", limits::max_batch);
  std::shared_ptr<const Completion> completion = complete_first(call, fields, poll);
  const auto asking = std::make_shared<const Asking>(
      Asking{call.service, std::move(offer), std::move(poll), call.answer, std::move(completion)});
  queue::Poll first = poll_for(asking);
  first.holding = std::move(holding);
  call.service.poll(asking->offer, std::move(first), unanswered);
  return Taken{};
}

Result renew_leases(Call& call) {
  check_serving(call, false);
  const Fields fields{call.input, {"leases", "progress"}};
  return reply_with(call.service.renew(call.caller(), tokens_in(fields), progress_in(fields)));
}

// A worker that enforces timeouts itself sends `in_time`, since a log upload or an outage may delay it.
Result complete_leases(Call& call) { return reply_with(complete(call, call.input)); }

Result fail_leases(Call& call) {
  const Fields fields{call.input, {"leases", "ending", "code", "reason", "final", "measured", "retry_after"}};
  check_serving(call, true);
  const auto* ending =
      std::ranges::find(job::ending_names, fields.has("ending") ? fields.text("ending") : "exited");
  if (!job::is_reportable(static_cast<Ending>(ending - job::ending_names.begin())))
    refuse_field("ending",
                 "must be exited, signalled, timed_out, lost, interrupted, withdrawn or out_of_memory");
  const job::Outcome outcome{.ending = static_cast<Ending>(ending - job::ending_names.begin()),
                             .code = static_cast<int>(fields.whole("code", 1, 255).value_or(1)),
                             .is_final = fields.flag("final"),
                             .reason = fields.text("reason", limits::max_reason_bytes),
                             .retry_after = fields.duration("retry_after", limits::max_timeout)};
  return reply_with(
      call.service.fail_leases(call.caller(), tokens_in(fields), outcome, reports_in(call, fields)));
}

Result append_log(Call& call) {
  const Fields fields{call.input, {"offset", "skip"}};
  const std::optional<std::int64_t> offset = fields.whole("offset", 0, limits::max_whole);
  return json_reply({{"size", call.service.append_log(call.caller(), call.part, offset, call.request.body,
                                                      fields.flag("skip"))}});
}

Result append_result(Call& call) {
  const std::int64_t offset =
      Fields{call.input, {"offset"}}.whole("offset", 0, limits::max_whole).value_or(0);
  return json_reply(
      {{"size", call.service.append_result(call.caller(), call.part, offset, call.request.body)}});
}

Result open_slots(Call& call) {
  const Fields fields{call.input, {"worker", "has", "takes", "name", "seats", "in_use", "handlers"}};
  check_serving(call, false);
  if (!call.caller().is_local || call.caller().account != call.service.options().owner) {
    throw Refusal(Fault::forbidden,
                  "the slots are only for a folder's owner, on its machine; lease jobs instead");
  }
  const queue::Offer offer = worker_from(call, fields);
  const std::filesystem::path spool = queue::spool_in(call.service.options().folder);
  if (const auto open = call.service.reopen_slots(offer))
    return json_reply({{"folder", *open}, {"spool", spool}});
  os::Folder folder =
      os::Folder::at(call.service.options().folder / "boards" / store::make_token().substr(3, 16));
  call.service.open_slots(folder.path(), offer, limits::slots_of_a_server, true);
  folder.keep();
  return json_reply({{"folder", folder.path()}, {"spool", spool}});
}

Result close_slots(Call& call) {
  call.service.retire_slots(call.part);
  return json_reply(Json::object());
}

}  // namespace fairfeed::api
