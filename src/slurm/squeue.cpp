// `squeue`
#include <cstring>

#include <fmt/chrono.h>

#include "os/program.h"
#include "slurm/columns.h"
#include "slurm/flags.h"
#include "slurm/jobs.h"
#include "slurm/values.h"

namespace fairfeed::slurm {
namespace {

constexpr double seconds_shown_after_ending = 300;

std::string place_or_reason(const Job& job) {
  return job.node().empty() && job.state() != "RUNNING" ? "(" + job.reason() + ")" : job.node();
}

std::string time_left(const Job& job) {
  return job.at("timeout") > 0 ? clock_of(std::ceil(job.at("timeout").get<double>() - job.elapsed()), true)
                               : job.time_limit(true);
}

const std::vector<Field<Job>>& queue_fields() {
  static const std::vector<Field<Job>> fields{
      {{'A', "JobID", "JOBID"}, [](const Job& job) { return std::to_string(job.id()); }},
      {{'i', "JobArrayID", "JOBID"}, [](const Job& job) { return job.shown_id(); }},
      {{'F', "ArrayJobID", "ARRAY_JOB_ID"}, [](const Job& job) { return std::to_string(job.array_id()); }},
      {{'K', "ArrayTaskID", "ARRAY_TASK_ID"},
       [](const Job& job) { return job.index() ? job.shown_indexes() : "N/A"; }},
      {{'j', "Name", "NAME"}, [](const Job& job) { return job.name(); }},
      {{'u', "UserName", "USER"}, [](const Job& job) { return job.at("user").get<std::string>(); }},
      {{'a', "Account", "ACCOUNT"}, [](const Job& job) { return job.label("account", "(null)"); }},
      {{'P', "Partition", "PARTITION"}, [](const Job& job) { return job.partition(); }},
      {{'q', "QOS", "QOS"}, [](const Job& job) { return job.label("qos", "normal"); }},
      {{'T', "State", "STATE"}, [](const Job& job) { return job.state(); }},
      {{'t', "StateCompact", "ST"}, [](const Job& job) { return short_state(job.state()); }},
      {{'r', "Reason", "REASON"}, [](const Job& job) { return job.reason(); }},
      {{'R', "ReasonList", "NODELIST(REASON)"}, [](const Job& job) { return place_or_reason(job); }},
      {{'N', "NodeList", "NODELIST"}, [](const Job& job) { return job.node(); }},
      {{'B', "BatchHost", "EXEC_HOST"},
       [](const Job& job) { return job.node().empty() ? "n/a" : job.node(); }},
      {{'M', "TimeUsed", "TIME"}, [](const Job& job) { return clock_of(job.elapsed(), true); }},
      {{'l', "TimeLimit", "TIME_LIMIT"}, [](const Job& job) { return job.time_limit(true); }},
      {{'L', "TimeLeft", "TIME_LEFT"}, [](const Job& job) { return time_left(job); }},
      {{'V', "SubmitTime", "SUBMIT_TIME"},
       [](const Job& job) { return date_of(job.at("submitted"), "N/A"); }},
      {{'S', "StartTime", "START_TIME"}, [](const Job& job) { return date_of(job.started(), "N/A"); }},
      {{'e', "EndTime", "END_TIME"},
       [](const Job& job) { return date_of(job.end(), job.has_run() ? "NONE" : "N/A"); }},
      {{'D', "NumNodes", "NODES"}, [](const Job&) { return "1"; }},
      {{'C', "NumCPUs", "CPUS"}, [](const Job& job) { return std::to_string(job.cpus()); }},
      {{'c', "MinCpus", "MIN_CPUS"}, [](const Job& job) { return std::to_string(job.cpus()); }},
      {{0, "NumTasks", "TASKS"}, [](const Job& job) { return job.label("slurm_tasks", "1"); }},
      {{'m', "MinMemory", "MIN_MEMORY"}, [](const Job& job) { return memory_of(job.need("memory")); }},
      {{'b', "tres-per-node", "TRES_PER_NODE"},
       [](const Job& job) {
         return job.need("gpus") > 0 ? fmt::format("gres:gpu:{}", job.need("gpus")) : "N/A";
       }},
      {{0, "tres-alloc", "TRES_ALLOC"}, [](const Job& job) { return job.resources(); }},
      {{'Z', "WorkDir", "WORK_DIR"}, [](const Job& job) { return job.at("folder").get<std::string>(); }},
      {{'o', "Command", "COMMAND"}, [](const Job& job) { return job.label("slurm_command", "(null)"); }},
      {{'k', "Comment", "COMMENT"}, [](const Job& job) { return job.label("slurm_comment", "(null)"); }},
      {{'E', "Dependency", "DEPENDENCY"},
       [](const Job& job) {
         return job.reason() == "Dependency" ? job.label("slurm_dependency") : "(null)";
       }},
      {{'Q', "PriorityLong", "PRIORITY"}, [](const Job& job) { return job.at("priority").dump(); }},
      {{'p', "Priority", "PRIORITY"}, [](const Job& job) { return job.at("priority").dump(); }},
      {{'y', "Nice", "NICE"},
       [](const Job& job) { return std::to_string(-job.at("priority").get<std::int64_t>()); }},
      {{'Y', "SchedNodes", "SCHEDNODES"}, [](const Job&) { return "(null)"; }},
      {{'f', "Feature", "FEATURES"}, [](const Job&) { return "(null)"; }},
      {{0, "StdOut", "STDOUT"}, [](const Job& job) { return job.file("slurm_output"); }},
      {{0, "StdErr", "STDERR"}, [](const Job& job) { return job.file("slurm_error"); }},
      {{0, "exit_code", "EXIT_CODE"},
       [](const Job& job) {
         return fmt::format("{}:{}", job.exit_status().first, job.exit_status().second);
       }},
      {{0, "Cluster", "CLUSTER"}, [](const Job&) { return std::string{cluster_name}; }},
  };
  return fields;
}

// With no ids, these are all the jobs that have not ended.
std::map<std::int64_t, Job> jobs_with_ids(const Call& call, const Words& ids) {
  Jobs named = ids.empty() ? unfinished_jobs(call.queue()) : jobs_named(call.queue(), ids);
  const bool lacks_something =
      named.size() < ids.size() || std::ranges::count(named, "PENDING", &Job::state) > 0;
  std::map<std::int64_t, Job> all;
  for (const Job& job : !ids.empty() && lacks_something ? look_at_activity(call.queue(), named) : Jobs{}) {
    if (std::ranges::count(ids, job.shown_id()) > 0) all.emplace(job.id(), job);
  }
  for (Job& job : named) all.emplace(job.id(), std::move(job));
  if (ids.size() == 1 && all.empty()) throw Failure("Invalid job id specified");
  return all;
}

Jobs jobs_to_show(const Call& call, const Flags& flags) {
  Words ids = flags.list("jobs");
  for (const std::string& word : flags.words()) std::ranges::move(split(word, ','), std::back_inserter(ids));
  const Words states = flags.has("states") ? flags.list("states") : Words{"PD", "R", "CG"};
  const bool wants_ended =
      std::ranges::any_of(Words{"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY"},
                          [&](const std::string& state) { return is_among_states(state, states); });
  std::map<std::int64_t, Job> all = jobs_with_ids(call, ids);
  if (ids.empty() && wants_ended) {
    for (const Job& job :
         list_jobs(call.queue(), {{"since", std::to_string(seconds_now() - seconds_shown_after_ending)}})) {
      if (job.has_ended() || !all.contains(job.id())) all.insert_or_assign(job.id(), job);
    }
  }
  const Selection selection{call, flags};
  Jobs shown;
  for (auto& [id, job] : all) {
    if (is_among_states(job.state(), states) && selection.has(job)) shown.push_back(std::move(job));
  }
  if (!flags.has("array")) gather_arrays(shown);
  return shown;
}

// Returns the keys by which to sort, and whether each is descending.
std::vector<std::pair<std::size_t, bool>> sort_keys(const Flags& flags) {
  std::vector<std::pair<std::size_t, bool>> keys;
  for (const std::string& key : flags.has("sort") ? flags.list("sort") : Words{"P", "t"})
    keys.emplace_back(
        columns_in_format("%" + key.substr(key.size() - 1), headings_of(queue_fields()))[0].field,
        key.starts_with('-'));
  return keys;
}

Columns queue_columns(const Flags& flags) {
  const Headings headings = headings_of(queue_fields());
  if (flags.last_of({"format", "Format"}) == "Format")
    return columns_in_list(flags.value("Format").value_or(""), headings);
  const std::string usual =
      flags.has("long") ? "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
                        : os::variable("SQUEUE_FORMAT").value_or("%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R");
  return columns_in_format(flags.value("format").value_or(usual), headings);
}

}  // namespace

int squeue(const Call& call) {
  const Flags flags{call,
                    call.arguments,
                    {"A,account= r,array o,format= O,Format= j,jobs=? l,long me n,name= h,noheader "
                     "w,nodelist= p,partition= q,qos= S,sort= t,states= u,user= users=",
                     "a,all M,clusters= federation hide local noconvert P,priority v,verbose",
                     {{"start", "the time is in `fairfeed why ID`"},
                      {"i,iterate=", "`watch squeue` does the same"},
                      {"json yaml", "`fairfeed jobs --json` has the JSON"},
                      {"L,licenses= R,reservation= s,steps=?", "fairfeed keeps no such thing"}}}};
  const Columns columns = queue_columns(flags);
  const std::vector<Field<Job>>& fields = queue_fields();
  const Jobs jobs = jobs_to_show(call, flags);
  const std::vector<std::pair<std::size_t, bool>> keys = sort_keys(flags);
  std::vector<std::pair<Words, std::string>> lines;
  for (const Job& job : jobs) {
    Words values;
    for (const auto& [field, is_descending] : keys) values.push_back(fields[field].of(job));
    lines.emplace_back(std::move(values),
                       line_of(columns, [&](std::size_t field) { return fields[field].of(job); }));
  }
  std::ranges::stable_sort(lines, [&](const auto& one, const auto& other) {
    for (std::size_t key = 0; key < keys.size(); ++key) {
      if (const int order = ::strverscmp(one.first[key].c_str(), other.first[key].c_str()))
        return (order < 0) != keys[key].second;
    }
    return false;
  });
  std::string text;
  if (flags.has("long") && !flags.has("noheader"))
    text = fmt::format("{:%a %b %d %T %Y}\n", fmt::localtime(std::time(nullptr)));
  if (!flags.has("noheader"))
    text += line_of(columns, [&](std::size_t field) { return fields[field].title; });
  for (const auto& [values, line] : lines) text += line;
  print(text);
  return 0;
}

}  // namespace fairfeed::slurm
