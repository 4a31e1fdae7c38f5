// `sacct`, and as much of `sacctmgr` as clients use to check an account.
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "core/limits.h"
#include "os/program.h"
#include "slurm/columns.h"
#include "slurm/flags.h"
#include "slurm/jobs.h"
#include "slurm/values.h"
#include "text/display.h"

namespace fairfeed::slurm {
namespace {

// A job's own line, or that of its script, which has the memory that the job used.
struct Record {
  [[nodiscard]] std::string unless_script(std::string value) const {
    return is_script ? "" : std::move(value);
  }
  [[nodiscard]] std::string suffix() const { return is_script ? ".batch" : ""; }
  [[nodiscard]] bool was_stopped() const {
    return is_script && (state_of_job() == "CANCELLED" || job.state() == "TIMEOUT");
  }
  [[nodiscard]] std::string state_of_job() const {
    return job.state() == "COMPLETING" ? "CANCELLED" : job.state();
  }
  [[nodiscard]] Json measured(const char* name) const { return job.last_attempt().value(name, Json{}); }

  [[nodiscard]] std::string exit_code() const {
    return was_stopped() ? "0:15" : fmt::format("{}:{}", job.exit_status().first, job.exit_status().second);
  }
  // The queue does not keep which machine an attempt ran on.
  [[nodiscard]] std::string node() const {
    if (!job.has_run()) return "None assigned";
    return job.node().empty() ? "Unknown" : job.node();
  }
  [[nodiscard]] std::string peak_memory() const {
    return is_script && !measured("peak_memory").is_null()
               ? fmt::format("{}K", measured("peak_memory").get<std::int64_t>() / 1'024)
               : "";
  }
  [[nodiscard]] std::string cpu_time() const {
    const double seconds = measured("cpu_time").is_null() ? 0 : measured("cpu_time").get<double>();
    if (seconds == 0 || seconds >= 3'600) return clock_of(seconds);
    return fmt::format("{}.{:03}", clock_of(seconds).substr(3),
                       static_cast<int>(std::fmod(seconds, 1) * 1'000));
  }
  [[nodiscard]] std::int64_t elapsed() const { return static_cast<std::int64_t>(job.elapsed()); }

  const Job& job;
  bool is_script = false;
};

std::vector<Field<Record>> record_fields() {
  std::vector<Field<Record>> fields{
      {{0, "Account", "", 10}, [](const Record& row) { return row.job.label("account"); }},
      {{0, "AllocCPUS", "", 10}, [](const Record& row) { return std::to_string(row.job.cpus()); }},
      {{0, "AllocNodes", "", 10}, [](const Record&) { return "1"; }},
      {{0, "AllocTRES", "", 10},
       [](const Record& row) { return row.job.has_run() ? row.job.resources() : ""; }},
      {{0, "Cluster", "", 10}, [](const Record&) { return std::string{cluster_name}; }},
      {{0, "Comment", "", 14},
       [](const Record& row) { return row.unless_script(row.job.label("slurm_comment")); }},
      {{0, "CPUTime", "", 10},
       [](const Record& row) { return clock_of(static_cast<double>(row.elapsed() * row.job.cpus())); }},
      {{0, "CPUTimeRAW", "", 10},
       [](const Record& row) { return std::to_string(row.elapsed() * row.job.cpus()); }},
      {{0, "DerivedExitCode", "", 15}, [](const Record& row) { return row.unless_script(row.exit_code()); }},
      {{0, "Elapsed", "", 10}, [](const Record& row) { return clock_of(row.job.elapsed()); }},
      {{0, "ElapsedRaw", "", 10}, [](const Record& row) { return std::to_string(row.elapsed()); }},
      {{0, "End", "", 19}, [](const Record& row) { return date_of(row.job.at("ended"), "Unknown"); }},
      {{0, "ExitCode", "", 8}, [](const Record& row) { return row.exit_code(); }},
      {{0, "JobID", "", -12}, [](const Record& row) { return row.job.shown_id() + row.suffix(); }},
      {{0, "JobIDRaw", "", -12},
       [](const Record& row) { return std::to_string(row.job.id()) + row.suffix(); }},
      {{0, "JobName", "", 10}, [](const Record& row) { return row.is_script ? "batch" : row.job.name(); }},
      {{0, "MaxRSS", "", 10}, [](const Record& row) { return row.peak_memory(); }},
      {{0, "NCPUS", "", 10}, [](const Record& row) { return std::to_string(row.job.cpus()); }},
      {{0, "NNodes", "", 8}, [](const Record&) { return "1"; }},
      {{0, "NodeList", "", 15}, [](const Record& row) { return row.node(); }},
      {{0, "NTasks", "", 8}, [](const Record& row) { return row.is_script ? "1" : ""; }},
      {{0, "Partition", "", 10}, [](const Record& row) { return row.unless_script(row.job.partition()); }},
      {{0, "QOS", "", 10},
       [](const Record& row) { return row.unless_script(row.job.label("qos", "normal")); }},
      {{0, "Reason", "", 22}, [](const Record& row) { return row.unless_script(row.job.reason()); }},
      {{0, "ReqCPUS", "", 8}, [](const Record& row) { return std::to_string(row.job.cpus()); }},
      {{0, "ReqMem", "", 10},
       [](const Record& row) { return row.unless_script(memory_of(row.job.need("memory"))); }},
      {{0, "ReqNodes", "", 8}, [](const Record&) { return "1"; }},
      {{0, "ReqTRES", "", 10}, [](const Record& row) { return row.unless_script(row.job.resources()); }},
      {{0, "Start", "", 19}, [](const Record& row) { return date_of(row.job.started(), "Unknown"); }},
      {{0, "State", "", 10},
       [](const Record& row) {
         return row.was_stopped() || (row.is_script && row.job.exit_status().second != 0)
                    ? "CANCELLED"
                    : row.state_of_job();
       }},
      {{0, "Submit", "", 19}, [](const Record& row) { return date_of(row.job.at("submitted"), "Unknown"); }},
      {{0, "Timelimit", "", 10},
       [](const Record& row) { return row.unless_script(row.job.time_limit(false)); }},
      {{0, "TimelimitRaw", "", 12},
       [](const Record& row) {
         return row.unless_script(row.job.at("timeout") > 0
                                      ? std::to_string(row.job.at("timeout").get<std::int64_t>() / 60)
                                      : "UNLIMITED");
       }},
      {{0, "TotalCPU", "", 10}, [](const Record& row) { return row.cpu_time(); }},
      {{0, "User", "", 9}, [](const Record& row) { return row.unless_script(row.job.at("user")); }},
      {{0, "WorkDir", "", 20}, [](const Record& row) { return row.unless_script(row.job.at("folder")); }},
      {{0, "Eligible", "", 19},
       [](const Record& row) {
         return date_of(std::max(row.job.at("submitted"), row.job.at("at")), "Unknown");
       }},
      {{0, "Priority", "", 10},
       [](const Record& row) { return row.unless_script(row.job.at("priority").dump()); }},
  };
  // These are not measured. They are blank, as on a cluster that does not gather them, so that a habitual
  // list of fields still works.
  for (const char* name :
       {"AveCPU", "AveDiskRead", "AveDiskWrite", "AveRSS", "AveVMSize", "Group", "MaxDiskRead",
        "MaxDiskWrite", "MaxVMSize", "Planned", "SubmitLine", "SystemCPU", "UserCPU"})
    fields.push_back({{0, name, "", 10}, [](const Record&) { return ""; }});
  return fields;
}

// Prints a table as both commands do. Each of `wanted` is a field's name, perhaps with % and a width.
template <class Value>
void print_records(const Flags& flags, const Words& wanted, const Headings& headings, std::size_t rows,
                   Value value) {
  const bool is_parsable = flags.has("parsable") || flags.has("parsable2");
  const std::string gap = is_parsable ? flags.value("delimiter").value_or("|") : " ";
  Columns columns;
  for (const std::string& item : wanted) {
    const std::size_t mark = item.find('%');
    const int field = field_named(item.substr(0, mark), headings);
    const std::string width = mark == std::string::npos
                                  ? std::to_string(headings.at(static_cast<std::size_t>(field)).width)
                                  : item.substr(mark + 1);
    const std::int64_t size =
        std::min<std::int64_t>(whole_in(width.substr(width.starts_with('-') ? 1 : 0)).value_or(0), 10'000);
    columns.push_back({columns.empty() ? "" : gap, field, is_parsable ? 0 : static_cast<std::size_t>(size),
                       !width.starts_with('-')});
  }
  columns.push_back({flags.has("parsable2") ? "" : gap});
  std::string text;
  if (!flags.has("noheader"))
    text = line_of(columns, [&](std::size_t field) { return headings[field].name; });
  if (!flags.has("noheader") && !is_parsable) {
    for (const Column& column : std::span{columns}.first(wanted.size()))
      text += std::string(column.width, '-') + ' ';
    text += '\n';
  }
  for (std::size_t row = 0; row < rows; ++row)
    text += line_of(
        columns, [&](std::size_t field) { return value(row, field); }, "+");
  print(text);
}

// With no ids it has the jobs since midnight.
Jobs jobs_to_account_for(const Call& call, const Flags& flags) {
  Words ids = flags.list("jobs");
  for (std::string& id : ids) id = id.substr(0, id.find('.'));
  const double since =
      time_in("starttime", flags.value("starttime").value_or(ids.empty() ? "today" : "1970-01-02"), false);
  const double until =
      flags.has("endtime") ? time_in("endtime", flags.value("endtime").value_or(""), false) : INFINITY;
  const Selection selection{call, flags};
  client::Query query{{"since", std::to_string(since)}};
  if (selection.users().size() == 1) query["user"] = selection.users()[0];
  Jobs jobs = flags.has("jobs") ? jobs_named(call.queue(), ids) : list_jobs(call.queue(), query);
  std::erase_if(jobs, [&](const Job& job) {
    return !selection.has(job) || job.at("submitted") > until ||
           (job.has_ended() && job.at("ended") < since) ||
           (flags.has("state") && !is_among_states(Record{job}.state_of_job(), flags.list("state")));
  });
  if (!flags.has("array")) gather_arrays(jobs);
  return jobs;
}

}  // namespace

int sacct(const Call& call) {
  const Flags flags{call,
                    call.arguments,
                    {"A,accounts= X,allocations array b,brief delimiter= E,endtime= fields= o,format= "
                     "e,helpformat j,jobs= name= n,noheader p,parsable P,parsable2 r,partition= q,qos= "
                     "S,starttime= s,state= uid= u,user=",
                     "L,allclusters a,allusers M,clusters= cluster= D,duplicates local noconvert T,truncate "
                     "units= v,verbose",
                     {{"json yaml", "`fairfeed jobs --json` has the JSON"},
                      {"l,long N,nodelist=", "fairfeed does not keep all that it needs"}}}};
  flags.refuse_words();
  const std::vector<Field<Record>> fields = record_fields();
  if (flags.has("helpformat")) {
    for (const Heading& heading : fields) print(heading.name + '\n');
    return 0;
  }
  Words wanted = flags.list(flags.has("format") ? "format" : "fields");
  if (wanted.empty())
    wanted =
        split(flags.has("brief") ? "JobID,State,ExitCode"
                                 : os::variable("SACCT_FORMAT")
                                       .value_or("JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"),
              ',');
  const Jobs jobs = jobs_to_account_for(call, flags);
  const Words ids = flags.list("jobs");
  const bool wants_scripts_only =
      !ids.empty() && std::ranges::all_of(ids, [](const std::string& id) { return id.ends_with(".batch"); });
  std::vector<Record> records;
  for (const Job& job : jobs) {
    if (!wants_scripts_only) records.push_back({job});
    if (job.has_run() && !flags.has("allocations")) records.push_back({job, true});
  }
  print_records(flags, wanted, headings_of(fields), records.size(),
                [&](std::size_t row, std::size_t field) { return fields[field].of(records[row]); });
  return 0;
}

// Any account will do in sbatch, so there is no list of them. This gives those that the caller is known to
// use.
int sacctmgr(const Call& call) {
  constexpr std::int64_t jobs_read = 1'000;
  const Flags flags{call,
                    call.arguments,
                    {"n,noheader p,parsable P,parsable2", "s,associations i,immediate Q,quiet r,readonly"}};
  const Words& words = flags.words();
  if (words.size() < 2 || (words[0] != "list" && words[0] != "show") ||
      !(words[1].starts_with("user") || words[1].starts_with("assoc") || words[1].starts_with("account")))
    throw Failure("only `sacctmgr list user` is supported; shares are set with `fairfeed share`");
  Words wanted{"Cluster", "Account", "User"};
  for (const std::string& word : words) {
    if (is_named(word.substr(0, 7), "format=")) wanted = split(word.substr(7), ',');
  }
  const std::string user = own_user(call.queue());
  std::set<std::string> accounts{os::variable("SBATCH_ACCOUNT").value_or("")};
  const Json latest = call.queue().get(
      "/v1/jobs",
      {{"user", user}, {"before", std::to_string(limits::max_whole)}, {"limit", std::to_string(jobs_read)}});
  for (const Json& job : latest.at("jobs")) accounts.insert(Job{job}.label("account"));
  accounts.erase("");
  std::vector<Words> rows;
  rows.reserve(accounts.size());
  for (const std::string& account : accounts) rows.push_back({std::string{cluster_name}, account, user});
  print_records(flags, wanted, {{0, "Cluster", "", 10}, {0, "Account", "", 10}, {0, "User", "", 10}},
                rows.size(), [&](std::size_t row, std::size_t field) { return rows[row][field]; });
  return 0;
}

}  // namespace fairfeed::slurm
