#include "job/environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "os/program.h"
#include "text/display.h"
#include "text/utf8.h"

namespace fairfeed::job {
namespace {

bool is_about_this_shell(std::string_view name) {
  constexpr std::array<std::string_view, 12> names{"_",
                                                   "PWD",
                                                   "OLDPWD",
                                                   "SHLVL",
                                                   "HOSTNAME",
                                                   "FAIRFEED_JOB_ID",
                                                   "FAIRFEED_USER",
                                                   "FAIRFEED_ATTEMPT",
                                                   "FAIRFEED_HANDLER",
                                                   "FAIRFEED_PROGRAM",
                                                   "FAIRFEED_TIMEOUT",
                                                   "FAIRFEED_ARRAY_INDEX"};
  return std::ranges::count(names, name) > 0 || name.starts_with("FAIRFEED_ENDED_") ||
         name.starts_with("FAIRFEED_DEVICES_") || name.starts_with("FAIRFEED_SLURM_");
}

// A job of sbatch has a temporary folder on its PATH. Once that has gone, anyone could make one of its name.
std::string without_own_folder(std::string path) {
  const std::string folder = os::variable("FAIRFEED_SLURM_FOLDER").value_or("");
  for (std::size_t at = 0; !folder.empty() && (at = path.find(folder + ':')) != std::string::npos;)
    path.erase(at, folder.size() + 1);
  return path;
}

}  // namespace

// The call umask can read the mask only by changing it, which another thread might notice.
std::optional<int> own_umask() {
  std::ifstream status{"/proc/self/status"};
  int mask = 0;
  for (std::string word; status >> word;) {
    if (word == "Umask:" && status >> std::oct >> mask) return mask;
  }
  return std::nullopt;
}

bool is_a_credential(std::string_view name, std::string_view value) {
  constexpr std::string_view prefix = "ff_";
  constexpr std::size_t digits = 64;
  for (std::size_t at = value.find(prefix); at != std::string_view::npos; at = value.find(prefix, at + 1)) {
    const std::string_view secret = value.substr(at + prefix.size(), digits);
    if (secret.size() == digits && secret.find_first_not_of("0123456789abcdef") == std::string_view::npos)
      return true;
  }
  return name == "FAIRFEED_TOKEN" || (name == "FAIRFEED_QUEUE" && text::without_password(value) != value);
}

Environment own_environment(std::vector<std::string>& unreadable) {
  Environment own{.umask = own_umask()};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view whole = *variable;
    const std::size_t equals = whole.find('=');
    if (equals == std::string_view::npos || equals == 0) continue;
    const std::string_view name = whole.substr(0, equals);
    const std::string_view value = whole.substr(equals + 1);
    if (is_about_this_shell(name) || is_a_credential(name, value)) continue;
    if (text::is_utf8(whole)) {
      own.variables.emplace_back(name, name == "PATH" ? without_own_folder(std::string{value}) : value);
    } else {
      unreadable.emplace_back(name);
    }
  }
  return own;
}

}  // namespace fairfeed::job
