#include "slurm/jobs.h"

#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/limits.h"
#include "job/array.h"
#include "os/account.h"
#include "slurm/launch.h"
#include "slurm/values.h"
#include "text/display.h"

namespace fairfeed::slurm {
namespace {

constexpr auto ids_at_once = static_cast<std::size_t>(limits::max_listed);

const Variables& short_states() {
  static const Variables states{
      {"BOOT_FAIL", "BF"},      {"CANCELLED", "CA"}, {"COMPLETED", "CD"}, {"COMPLETING", "CG"},
      {"CONFIGURING", "CF"},    {"DEADLINE", "DL"},  {"FAILED", "F"},     {"NODE_FAIL", "NF"},
      {"OUT_OF_MEMORY", "OOM"}, {"PENDING", "PD"},   {"PREEMPTED", "PR"}, {"REQUEUED", "RQ"},
      {"RESIZING", "RS"},       {"REVOKED", "RV"},   {"RUNNING", "R"},    {"SPECIAL_EXIT", "SE"},
      {"STOPPED", "ST"},        {"SUSPENDED", "S"},  {"TIMEOUT", "TO"}};
  return states;
}

// The ids go in the URL, so few are sent at a time.
Jobs jobs_by_number(client::Channel& queue, std::span<const std::int64_t> ids) {
  constexpr std::size_t at_once = 250;
  Jobs all;
  for (std::size_t at = 0; at < ids.size(); at += at_once) {
    const std::string listed =
        fmt::to_string(fmt::join(ids.subspan(at, std::min(at_once, ids.size() - at)), ","));
    std::ranges::move(list_jobs(queue, {{"ids", listed}}), std::back_inserter(all));
  }
  return all;
}

Json job_of_another(const Json& row) {
  const bool runs = row.at("state") == "running";
  const double since = seconds_now() - row.at("time").get<double>();
  Json job{{"labels", {{"name", "-"}}},
           {"attempts", Json::array()},
           {"attempt", runs ? 1 : 0},
           {"batch", ""},
           {"folder", ""},
           {"timeout", nullptr},
           {"priority", 0},
           {"submitted", since},
           {"started", runs ? Json(since) : Json{}},
           {"ended", nullptr},
           {"at", nullptr}};
  for (const char* name : {"id", "user", "state", "need", "worker"}) job[name] = row.at(name);
  return job;
}

Json activity_of(client::Channel& queue) {
  return queue.get("/v1/ps", {{"limit", std::to_string(limits::max_listed)}});
}

Jobs merge(const Json& activity, Jobs& jobs) {
  std::map<std::int64_t, const Json*> causes;
  Jobs others;
  for (const Json& row : activity.at("jobs")) {
    if (row.at("command").is_null()) others.emplace_back(job_of_another(row));
    if (!row.at("cause").is_null()) causes[row.at("id")] = &row.at("cause");
  }
  for (Jobs* list : {&jobs, &others}) {
    for (Job& job : *list) {
      if (causes.contains(job.id())) job.set_cause(*causes.at(job.id()));
    }
  }
  return others;
}

constexpr std::int64_t every_index = -1;

std::map<std::int64_t, std::set<std::int64_t>> indexes_by_id(const Words& ids) {
  std::map<std::int64_t, std::set<std::int64_t>> wanted;
  for (const std::string& id : ids) {
    const std::size_t mark = id.find('_');
    const std::optional<std::int64_t> number = whole_in(id.substr(0, mark));
    std::string indexes = mark == std::string::npos ? "*" : id.substr(mark + 1);
    if (indexes.starts_with('[') && indexes.ends_with(']')) indexes = indexes.substr(1, indexes.size() - 2);
    if (!number || *number < 1 || *number > limits::max_whole ||
        (indexes != "*" && !whole_in(indexes.substr(0, 1))))
      throw Failure("Invalid job id " + text::printable(id));
    for (const std::int64_t index :
         indexes == "*" ? std::vector{every_index} : job::parse_array(indexes).indexes)
      wanted[*number].insert(index);
  }
  return wanted;
}

// An array's ids and indexes mostly go up together, so a few of its jobs can be found without reading them
// all.
Jobs tasks_of(client::Channel& queue, const Job& first, const std::set<std::int64_t>& indexes) {
  const auto is_unwanted = [&](const Job& job) {
    return job.array_id() != first.id() ||
           !(indexes.contains(every_index) || indexes.contains(job.index().value_or(every_index)));
  };
  std::vector<std::int64_t> guesses;
  for (const std::int64_t index : indexes) {
    if (index >= first.index() && indexes.size() <= ids_at_once)
      guesses.push_back(std::min(first.id() + index - first.index().value_or(0), limits::max_whole));
  }
  Jobs jobs = jobs_by_number(queue, guesses);
  std::erase_if(jobs, is_unwanted);
  if (jobs.size() == indexes.size()) return jobs;
  jobs = list_jobs(queue, {{"batch", first.at("batch")}});
  std::erase_if(jobs, is_unwanted);
  return jobs;
}

}  // namespace

Job::Job(Json json) : json_(std::move(json)) {
  if (const std::optional<std::int64_t> own = index()) indexes = {*own};
}

std::string Job::label(const char* name, std::string_view otherwise) const {
  return at("labels").value(name, std::string{otherwise});
}

std::int64_t Job::array_id() const { return whole_in(label("slurm_array")).value_or(id()); }
std::optional<std::int64_t> Job::index() const { return whole_in(label("slurm_index")); }

std::string Job::shown_indexes() const {
  const bool has_a_limit = indexes.size() > 1 && !at("max_running").is_null();
  return ranges_of(indexes) + (has_a_limit ? "%" + at("max_running").dump() : "");
}

std::string Job::shown_id() const {
  if (indexes.empty()) return std::to_string(id());
  return fmt::format(fmt::runtime(indexes.size() == 1 ? "{}_{}" : "{}_[{}]"), array_id(), shown_indexes());
}

std::string Job::name() const {
  const Words command = split(json_.value("command", "payload"), ' ');
  const std::string program =
      command.empty() ? "" : command.at(command.size() > 1 && command[0] == "exec" ? 1 : 0);
  return label("name", at("batch").get<std::string>().empty() ? program.substr(program.rfind('/') + 1)
                                                              : at("batch").get<std::string>());
}

// Slurm leaves a job pending for ever if its dependency can never be met, or if so configured cancels it.
std::string Job::state() const {
  const Json& state = at("state");
  if (state == "running") return json_.value("cancelling", false) ? "COMPLETING" : "RUNNING";
  if (state == "done") return "COMPLETED";
  if (state == "cancelled") return "CANCELLED";
  if (state != "failed") return "PENDING";
  const Json last = last_attempt();
  if (last.empty() || last.at("signal") == unmet_signal) return "CANCELLED";
  if (last.at("ending") == "timed_out") return "TIMEOUT";
  if (last.at("ending") == "out_of_memory") return "OUT_OF_MEMORY";
  return last.at("ending") == "lost" || (runs_once() && at("attempt") > 1) ? "NODE_FAIL" : "FAILED";
}

std::string Job::reason() const {
  static const Variables reasons{{"after", "Dependency"},
                                 {"at", "BeginTime"},
                                 {"backoff", "BeginTime"},
                                 {"budget", "AssocGrpBillingMinutes"},
                                 {"limit", "AssociationResourceLimit"},
                                 {"max_running", "JobArrayTaskLimit"},
                                 {"no_place", "BadConstraints"},
                                 {"no_server", "PartitionDown"},
                                 {"no_worker", "ReqNodeNotAvail"},
                                 {"paused", "JobHeldAdmin"},
                                 {"pilots", "Resources"},
                                 {"rate", "AssociationJobLimit"},
                                 {"workers_busy", "Resources"},
                                 {"FAILED", "NonZeroExitCode"},
                                 {"TIMEOUT", "TimeLimit"},
                                 {"OUT_OF_MEMORY", "OutOfMemory"},
                                 {"NODE_FAIL", "NodeDown"}};
  if (state() == "CANCELLED" && at("state") == "failed") return "DependencyNeverSatisfied";
  if (state() != "PENDING") return reasons.contains(state()) ? reasons.at(state()) : "None";
  if (const std::string cause = json_.value("cause", ""); reasons.contains(cause)) return reasons.at(cause);
  if (at("state") != "held") return "Priority";
  if (at("at") > seconds_now()) return "BeginTime";
  return json_.value("max_running", Json{}).is_null() ? "Dependency" : "JobArrayTaskLimit";
}

Json Job::last_attempt() const {
  return has_ended() && !at("attempts").empty() ? at("attempts").back() : Json::object();
}

std::pair<int, int> Job::exit_status() const {
  const Json last = last_attempt();
  const auto number = [&](const char* name) {
    return last.value(name, Json{}).is_null() ? 0 : last.at(name).get<int>();
  };
  return {number("exit_code"), state() == "CANCELLED" ? 0 : number("signal")};
}

Json Job::end() const {
  if (has_ended() || !has_run() || !(at("timeout") > 0)) return at("ended");
  return at("started").get<double>() + at("timeout").get<double>();
}

double Job::elapsed() const {
  if (has_ended()) return last_attempt().value("runtime", 0.0);
  return has_run() ? seconds_now() - at("started").get<double>() : 0;
}

std::string Job::time_limit(bool is_short) const {
  if (at("timeout").is_null()) return "N/A";
  return at("timeout") > 0 ? clock_of(at("timeout"), is_short) : "UNLIMITED";
}

std::int64_t Job::cpus() const { return static_cast<std::int64_t>(std::ceil(at("need").value("cpus", 1.0))); }

std::string Job::resources() const {
  return fmt::format("cpu={}{}{},node=1", cpus(),
                     need("gpus") > 0 ? fmt::format(",gres/gpu={}", need("gpus")) : "",
                     need("memory") > 0 ? ",mem=" + memory_of(need("memory")) : "");
}

std::string Job::file(const char* pattern) const {
  Variables variables{
      {"SLURM_JOB_ID", std::to_string(id())}, {"SLURM_JOB_NAME", name()}, {"SLURM_JOB_USER", at("user")}};
  if (index())
    variables.insert(
        {{"SLURM_ARRAY_JOB_ID", std::to_string(array_id())}, {"SLURM_ARRAY_TASK_ID", label("slurm_index")}});
  const std::string name = file_named(label(pattern, label("slurm_output")), variables);
  return name.empty() ? "(null)" : (at("folder").get<std::string>() / std::filesystem::path{name}).string();
}

std::string short_state(const std::string& state) { return short_states().at(state); }

bool is_among_states(const std::string& state, const Words& names) {
  bool is_among = false;
  for (const std::string& name : names) {
    const auto known = std::ranges::find_if(short_states(), [&](const auto& forms) {
      return is_named(name, forms.first) || is_named(name, forms.second);
    });
    if (known == short_states().end() && !is_named(name, "all"))
      throw Failure("Invalid job state specified: " + text::printable(name));
    is_among = is_among || known == short_states().end() || known->first == state;
  }
  return is_among;
}

Jobs list_jobs(client::Channel& queue, client::Query query) {
  Jobs jobs;
  query["limit"] = std::to_string(limits::max_listed);
  for (Json page{{"next", 0}}; !page.at("next").is_null();) {
    query["after"] = page.at("next").dump();
    page = queue.get("/v1/jobs", query);
    for (Json& job : page.at("jobs")) jobs.emplace_back(std::move(job));
  }
  return jobs;
}

Jobs jobs_named(client::Channel& queue, const Words& ids) {
  const std::map<std::int64_t, std::set<std::int64_t>> wanted = indexes_by_id(ids);
  std::vector<std::int64_t> numbers;
  numbers.reserve(wanted.size());
  for (const auto& [number, indexes] : wanted) numbers.push_back(number);
  std::map<std::int64_t, Job> found;
  for (const Job& first : jobs_by_number(queue, numbers)) {
    const std::set<std::int64_t>& indexes = wanted.at(first.id());
    const bool is_an_array = first.index() && first.array_id() == first.id();
    if (!is_an_array && indexes.contains(every_index)) found.emplace(first.id(), first);
    for (const Job& job : is_an_array ? tasks_of(queue, first, indexes) : Jobs{})
      found.emplace(job.id(), job);
  }
  Jobs jobs;
  for (auto& [id, job] : found) jobs.push_back(std::move(job));
  return jobs;
}

Jobs look_at_activity(client::Channel& queue, Jobs& jobs) { return merge(activity_of(queue), jobs); }

// A listing has to pass over all the jobs that have ended, so it is used only if ps does not show all the
// others.
Jobs unfinished_jobs(client::Channel& queue) {
  const Json activity = activity_of(queue);
  std::vector<std::int64_t> visible;
  for (const Json& row : activity.at("jobs")) {
    if (!row.at("command").is_null()) visible.push_back(row.at("id"));
  }
  Jobs jobs = activity.at("more") == 0 ? jobs_by_number(queue, visible)
                                       : list_jobs(queue, {{"since", std::to_string(seconds_now())}});
  std::erase_if(jobs, [](const Job& job) { return job.has_ended(); });
  std::ranges::move(merge(activity, jobs), std::back_inserter(jobs));
  std::ranges::sort(jobs, {}, &Job::id);
  return jobs;
}

void gather_arrays(Jobs& jobs) {
  Jobs gathered;
  std::map<std::int64_t, std::size_t> places;  // of each array's first pending job
  for (Job& job : jobs) {
    const bool may_join = job.index() && job.state() == "PENDING";
    const std::size_t place =
        may_join ? places.try_emplace(job.array_id(), gathered.size()).first->second : gathered.size();
    place == gathered.size() ? gathered.push_back(std::move(job))
                             : gathered[place].indexes.push_back(job.indexes.at(0));
  }
  jobs = std::move(gathered);
}

// The newest go first, or a job that comes after one of the others would fail before it could be cancelled.
std::int64_t change_jobs(client::Channel& queue, const std::string& path, const Jobs& jobs,
                         const Json& extra) {
  std::int64_t changed = 0;
  for (std::size_t end = jobs.size(); end > 0;) {
    Json request = extra;
    for (std::size_t count = 0; end > 0 && count < ids_at_once; ++count)
      request["ids"].push_back(jobs[--end].id());
    changed += queue.change(path, request).second;
  }
  return changed;
}

std::string own_user(client::Channel& queue) {
  return queue.get("/v1/status", {{"limit", "0"}}).at("caller");
}

Selection::Selection(const Call& call, const Flags& flags) {
  for (const auto& [flag, list] : {std::pair{"user", &users_},
                                   {"users", &users_},
                                   {"uid", &users_},
                                   {"name", &names_},
                                   {"jobname", &names_},
                                   {"account", &accounts_},
                                   {"accounts", &accounts_},
                                   {"partition", &partitions_},
                                   {"qos", &qualities_},
                                   {"nodelist", &nodes_}}) {
    if (flags.has(flag) && flags.list(flag).empty()) throw Failure(fmt::format("--{} is empty", flag));
    std::ranges::move(flags.list(flag), std::back_inserter(*list));
  }
  for (std::string& user : users_) {
    if (const std::optional<std::int64_t> number = whole_in(user))
      user = os::name_of(static_cast<uid_t>(*number));
  }
  if (flags.has("me")) users_.push_back(own_user(call.queue()));
}

bool Selection::has(const Job& job) const {
  const auto allows = [](const Words& list, const std::string& value) {
    return list.empty() || std::ranges::count(list, value) > 0;
  };
  return allows(users_, job.at("user")) && allows(names_, job.name()) &&
         allows(accounts_, job.label("account")) && allows(partitions_, job.partition()) &&
         allows(qualities_, job.label("qos", "normal")) && allows(nodes_, job.node());
}

bool Selection::is_of_all() const {
  return users_.empty() && names_.empty() && accounts_.empty() && partitions_.empty() && qualities_.empty() &&
         nodes_.empty();
}

}  // namespace fairfeed::slurm
