// `fairfeed-boinc pause` and `resume`, which make and remove a trigger file that the daemon watches for.
#include <unistd.h>

#include <fstream>

#include "cli/boinc/commands.h"
#include "cli/flag.h"
#include "os/descriptor.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::cli {

void set_paused(const BoincFlags& flags, const std::string& user, bool paused) {
  const boinc::Id id = whole_flag("USER", user, 0, INT64_MAX);
  const boinc::Project project = boinc::Project::find(flags.project);
  const std::filesystem::path file = project.pause_file(id);
  if (!paused) {
    const bool was_paused = std::filesystem::remove(file);
    return os::write_all(STDOUT_FILENO,
                         fmt::format("user {} {}\n", id, was_paused ? "is resumed" : "was not paused"));
  }

  boinc::Log log{static_cast<int>(boinc::Level::warning)};
  boinc::Connection database{project.login, log};
  if (id != 0 && !boinc::is_known_user(database, id))
    throw text::InputError(
        fmt::format("there is no user {}; `fairfeed-boinc status` lists the users' ids", id));
  if (!std::ofstream{file}) os::throw_errno("cannot make " + text::printable(file.string()));
  os::write_all(STDOUT_FILENO, fmt::format("user {0} is paused, until `fairfeed-boinc resume {0}`\n", id));
}

}  // namespace fairfeed::cli
