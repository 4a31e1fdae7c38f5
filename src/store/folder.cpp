#include "store/folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>
#include <thread>

#include "os/disk.h"
#include "os/folder.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/say.h"

namespace fairfeed::store {

std::optional<os::FileLock> take_sole_use(const std::filesystem::path& folder,
                                          std::chrono::milliseconds patience) {
  os::FileLock lock{os::open_file(folder, O_RDONLY | O_DIRECTORY)};
  for (const auto give_up = os::Clock::now() + patience; !lock.try_lock();
       std::this_thread::sleep_for(std::chrono::milliseconds{10})) {
    if (os::Clock::now() >= give_up) return std::nullopt;
  }
  return lock;
}

os::FileLock wait_in_line(const std::filesystem::path& folder) {
  os::FileLock lock{os::open_file(folder / "line.lock", O_RDWR | O_CREAT)};
  lock.lock();
  return lock;
}

void prepare_folder(const std::filesystem::path& folder) {
  using std::filesystem::perms;
  try {
    os::Folder made = os::Folder::at(folder);
    if (!made.is_kept())
      std::filesystem::permissions(folder, perms::owner_all | perms::group_exec | perms::others_exec);
    made.keep();
  } catch (const std::system_error& error) {
    text::refuse_flag("--queue", folder.string(),
                      error.code().message() + "; name a folder that you can write to");
  }
  if (!is_own(folder))
    text::refuse_flag("--queue", folder.string(),
                      "this folder is another account's; act as its owner, or name your own");
  if ((std::filesystem::status(folder).permissions() & perms::others_write) != perms::none) {
    text::refuse_flag(
        "--queue", folder.string(),
        "anyone can write to this folder, and so could put commands in the queue; run chmod o-w on "
        "it, or name another");
  }
}

void warn_if_on_a_network(const std::filesystem::path& folder) {
  const std::optional<std::string> type = os::network_file_system(folder);
  if (!type) return;
  text::say(
      text::printable("fairfeed: the queue " + folder.string() + " is on a network file system (" + *type +
                      "), where using it from two machines can damage it; name a folder on a local disk with "
                      "--queue, or use PostgreSQL"),
      text::Severity::warning);
}

bool is_own(const std::filesystem::path& folder) {
  struct stat status {};
  return ::stat(folder.c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

}  // namespace fairfeed::store
