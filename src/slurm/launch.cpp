#include "slurm/launch.h"

#include <fcntl.h>

#include <array>
#include <csignal>
#include <sstream>

#include <fmt/format.h>

#include "os/program.h"
#include "slurm/values.h"
#include "text/display.h"
#include "text/utf8.h"

namespace fairfeed::slurm {
namespace {

constexpr const char* allocation_variable = "FAIRFEED_SLURM_JOB";

// An order's number is stored with jobs, so these never change.
constexpr int first_order = 35;
constexpr std::array passed_on{SIGHUP,  SIGINT,  SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM,
                               SIGTERM, SIGCONT, SIGSTOP, SIGTSTP, SIGURG,  SIGXCPU, SIGWINCH};
static_assert(first_order + 2 * passed_on.size() <= unmet_signal);

// JSON has only UTF-8, so any other text becomes a list of its bytes.
Json json_of_bytes(const std::string& bytes) {
  return text::is_utf8(bytes) ? Json(bytes) : Json(std::vector<unsigned char>{bytes.begin(), bytes.end()});
}

std::string bytes_in(const Json& value) {
  if (value.is_string()) return value;
  const auto bytes = value.get<std::vector<unsigned char>>();
  return {bytes.begin(), bytes.end()};
}

std::optional<std::string> replacement_for(char letter, const Variables& variables) {
  const auto value = [&](const char* name, const std::string& otherwise = "") {
    return variables.contains(name) ? variables.at(name) : otherwise;
  };
  std::string job = value("SLURM_JOB_ID");
  const std::string step = value("SLURM_STEP_ID");
  switch (letter) {
    case '%': return "%";
    case 'A': return value("SLURM_ARRAY_JOB_ID", job);
    case 'a': return value("SLURM_ARRAY_TASK_ID", "4294967294");
    case 'J': return step.empty() ? job : job + "." + step;
    case 'j': return job;
    case 'N': return value("SLURMD_NODENAME", "%N");
    case 'n': return "0";
    case 's': return step.empty() ? "batch" : step;
    case 't': return value("SLURM_PROCID", "0");
    case 'u': return value("SLURM_JOB_USER");
    case 'x': return value("SLURM_JOB_NAME");
    default: return std::nullopt;
  }
}

}  // namespace

std::string encode_launch(const Launch& launch) {
  Json arguments = Json::array();
  for (const std::string& word : launch.arguments) arguments.push_back(json_of_bytes(word));
  return client::encoded({{"script", json_of_bytes(launch.script)},
                          {"arguments", arguments},
                          {"variables", launch.variables},
                          {"labels", launch.labels},
                          {"streams", launch.streams},
                          {"input", launch.input},
                          {"output", launch.output},
                          {"error", launch.error},
                          {"warning", launch.warning},
                          {"warning_seconds", launch.warning_seconds},
                          {"runs_once", launch.runs_once},
                          {"needs_a_failure", launch.needs_a_failure}});
}

Launch decode_launch(const std::string& json) {
  const Json object = Json::parse(json);
  Words arguments;
  for (const Json& word : object.at("arguments")) arguments.push_back(bytes_in(word));
  return {bytes_in(object.at("script")), arguments,
          object.at("variables"),        object.at("labels"),
          object.at("streams"),          object.at("input"),
          object.at("output"),           object.at("error"),
          object.at("warning"),          object.at("warning_seconds"),
          object.at("runs_once"),        object.at("needs_a_failure")};
}

std::optional<int> order_for(int signal, bool is_for_the_script) {
  const auto* found = std::ranges::find(passed_on, signal);
  if (found == passed_on.end()) return std::nullopt;
  return first_order + 2 * static_cast<int>(found - passed_on.begin()) + (is_for_the_script ? 1 : 0);
}

std::optional<std::pair<int, bool>> meaning_of(int order) {
  const auto place = static_cast<std::size_t>(order - first_order);
  if (order < first_order || place / 2 >= passed_on.size()) return std::nullopt;
  return std::pair{passed_on.at(place / 2), place % 2 == 1};
}

// A job that was submitted from within another has that one's variable, but is not part of it.
std::optional<Allocation> Allocation::of_this_process() {
  std::istringstream words{os::variable(allocation_variable).value_or("")};
  Allocation found;
  std::string job;
  words >> job >> found.runner >> found.supervisor >> found.runs_once >> found.is_an_srun >> found.folder;
  return words && os::variable("FAIRFEED_JOB_ID") == job ? std::optional{found} : std::nullopt;
}

void Allocation::set_in(Variables& variables) const {
  std::ostringstream words;
  words << variables.at("FAIRFEED_JOB_ID") << ' ' << runner << ' ' << supervisor << ' ' << runs_once << ' '
        << is_an_srun << ' ' << folder;
  variables["FAIRFEED_SLURM_FOLDER"] = folder;
  variables[allocation_variable] = words.str();
}

// A backslash anywhere turns all the replacements off. A number after the % pads a number with zeros.
std::string file_named(std::string_view pattern, const Variables& variables) {
  std::string name{pattern};
  if (std::erase(name, '\\') > 0) return name;
  name.clear();
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const std::size_t end =
        pattern[at] == '%' ? pattern.find_first_not_of("0123456789", at + 1) : std::string_view::npos;
    const std::optional<std::string> value =
        end == std::string_view::npos ? std::nullopt : replacement_for(pattern[end], variables);
    if (!value) {
      name += pattern[at];
      continue;
    }
    const std::int64_t width =
        whole_in(*value) ? whole_in(pattern.substr(at + 1, end - at - 1)).value_or(0) : 0;
    name += fmt::format("{:0>{}}", *value, std::min<std::int64_t>(width, 10));
    at = end;
  }
  return name;
}

os::Descriptor open_output(std::string_view pattern, const Variables& variables) {
  const std::filesystem::path path = is_named(pattern, "none") ? "/dev/null" : file_named(pattern, variables);
  const bool appends = variables.contains("SLURM_OPEN_MODE") && variables.at("SLURM_OPEN_MODE") == "a";
  std::error_code left_to_open;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), left_to_open);
  return {::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (appends ? 0 : O_TRUNC), 0666),
          ("cannot write to " + text::printable(path.string())).c_str()};
}

}  // namespace fairfeed::slurm
