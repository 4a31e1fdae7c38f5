// Recognises the logs that people bring and that have no reader, so that a refusal can name them.
#include <array>

#include <fmt/core.h>

#include "text/utf8.h"
#include "workload/trace_builder.h"

namespace fairfeed::workload {
namespace {

struct OtherFormat {
  std::string_view start;  // of one of its first lines
  std::string_view part;   // of the same line
  std::string_view name;
  std::string_view advice;
};

constexpr std::string_view use_sacct = "export the history with sacct -P instead";
constexpr std::string_view use_pbs_log = "give the files of server_priv/accounting instead";
constexpr std::array<OtherFormat, 10> other_formats{{
    {"\"JOB_", "", "an accounting log of LSF",
     "make a table of each job's user, submit_time, start_time and end_time"},
    {"qname  ", "", "the output of Grid Engine's qacct",
     "give the file $SGE_ROOT/$SGE_CELL/common/accounting instead"},
    {"Job Id: ", "", "the output of qstat -f", use_pbs_log},
    {"", ";Server@", "a PBS server's own log", use_pbs_log},
    {"JobId=", "", "the output of scontrol, or Slurm's log of completed jobs", use_sacct},
    {"JOBID ", " NODELIST", "the output of squeue", use_sacct},
    {"- account:", "", "the output of sacct --yaml", "use --json or -P instead"},
    {"ClusterId = ", "", "a list of HTCondor's job ads",
     "make a table of each job's Owner, QDate and RemoteWallClockTime, and name them with --column"},
    {"000 (", "Job submitted", "a job event log of HTCondor",
     "use condor_history to make a table of each job's user, arrival and run time"},
    {"<?xml", "", "XML", "make a table of each job's user, arrival and run time"},
}};

}  // namespace

std::optional<std::string> why_unreadable(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) {
    for (const auto& [start, part, name, advice] : other_formats) {
      if (text::trimmed(line).starts_with(start) && line.find(part) != std::string::npos)
        return fmt::format("this is {}, which fairfeed does not read; {}", name, advice);
    }
  }
  return std::nullopt;
}

}  // namespace fairfeed::workload
