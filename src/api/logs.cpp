// The routes for a job's output and result, and for typing to its terminal.
#include <fmt/format.h>

#include "api/access.h"
#include "job/spool.h"

namespace fairfeed::api {
namespace {

store::LogId log_named(const Call& call, const Fields& fields) {
  const store::JobRecord job = visible_job(call, JobId{number_in_path(call)});
  const std::optional<std::int64_t> attempt = fields.whole("attempt", 1, INT_MAX);
  return {job.id, attempt ? static_cast<int>(*attempt)
                          : jobs_json(call.service, {&job, 1}).at(0).at("attempt").get<int>()};
}

// Clients of release 0.1 look for a result in the log, so it stands in for one that is empty.
const store::Logs& holder_of(const Call& call, store::LogId log) {
  return call.service.logs().extent(log).size > 0 ? call.service.logs() : call.service.results();
}

}  // namespace

// A worker that sends no result, such as `fairfeed work`, has its job's output as that.
Result read_result(Call& call) {
  const store::JobRecord job = visible_job(call, JobId{number_in_path(call)});
  const Json shown = jobs_json(call.service, {&job, 1}).at(0);
  if (shown.at("state") != "done")
    throw Refusal(Fault::conflict,
                  fmt::format("job {} is {}, so it has no result", static_cast<std::int64_t>(job.id),
                              shown.at("state").get<std::string>()));
  const store::LogId attempt{job.id, shown.at("attempt")};
  const store::Logs& holder =
      call.service.results().size_of(attempt) ? call.service.results() : call.service.logs();
  return Reply{200, holder.read_abridged(attempt, 0, static_cast<std::size_t>(holder.extent(attempt).size)),
               false};
}

Result read_log(Call& call) {
  const Fields fields{call.input, {"attempt", "offset", "tail"}};
  const store::LogId log = log_named(call, fields);
  const store::Logs& logs = holder_of(call, log);
  std::int64_t offset = fields.whole("offset", 0, limits::max_whole).value_or(0);
  if (const std::optional<std::int64_t> lines = fields.whole("tail", 0, limits::max_whole)) {
    const std::int64_t dropped = logs.extent(log).dropped();
    offset += logs.start_of_last(log, *lines) - dropped +
              (dropped > 0 ? std::ssize(store::notice_of_dropped(dropped)) : 0);
  }
  return Reply{200, logs.read_abridged(log, offset, limits::max_log_chunk), false};
}

// Here offsets count all that the job has printed, so that a log can be followed past its limit. The reply is
// a line with an offset, and then the bytes that are kept from there on.
Result read_log_part(Call& call) {
  const Fields fields{call.input, {"attempt", "offset", "tail"}};
  const store::LogId log = log_named(call, fields);
  const store::Logs& logs = holder_of(call, log);
  const std::optional<std::int64_t> lines = fields.whole("tail", 0, limits::max_whole);
  const os::LogPart part = logs.read(
      log, lines ? logs.start_of_last(log, *lines) : fields.whole("offset", 0, limits::max_whole).value_or(0),
      limits::max_log_chunk);
  return Reply{200, fmt::format("{}\n{}", part.offset, part.bytes), false};
}

// Not even an admin may type to another's job, since that would give them its account.
Result type_to_job(Call& call) {
  const Fields fields{call.input, {"keys", "rows", "columns"}};
  const store::JobRecord job = visible_job(call, JobId{number_in_path(call)});
  if (job.submitter != call.caller().name || job.account != call.caller().account)
    throw Refusal(Fault::forbidden, "only a job's submitter may type to it");
  if (!job.has_terminal) throw Refusal(Fault::conflict, "that job has no terminal");
  job::Typing typing{static_cast<int>(fields.whole("rows", 0, 10'000).value_or(0)),
                     static_cast<int>(fields.whole("columns", 0, 10'000).value_or(0))};
  for (const Json& key : fields.list("keys", limits::max_typed_bytes)) {
    if (!key.is_number_unsigned() || key > UCHAR_MAX)
      refuse_field("keys", "must be a list of numbers from 0 to 255");
    typing.keys += static_cast<char>(key.get<int>());
  }
  return json_reply({{"taken", call.service.type(job.id, job::encode_typing(typing))}});
}

}  // namespace fairfeed::api
