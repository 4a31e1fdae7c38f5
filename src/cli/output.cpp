#include "cli/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <system_error>

#include <fmt/core.h>

#include "cli/flag.h"

namespace fairfeed::cli {

namespace fs = std::filesystem;

void BufferedOutput::write(std::string_view text) {
  pending_ += text;
  if (pending_.size() > 65'536) flush();
}

void BufferedOutput::flush() {
  os::write_all(STDOUT_FILENO, pending_);
  pending_.clear();
}

OutputFile::OutputFile(std::string_view flag, const std::string& path) : path_(path) {
  if (path.empty() || path == "-")
    refuse_flag(flag, path.empty() ? "''" : path, "name a file, or /dev/stdout");
  try {
    const fs::file_status status = fs::status(path);
    if (path == "/dev/stdout") {
      file_ = {::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), ""};
    } else if (fs::exists(status) && !fs::is_regular_file(status)) {
      file_ = {::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK), ""};
    } else {
      if (fs::exists(status) && ::access(path.c_str(), W_OK) != 0) os::throw_errno("");
      path_ = fs::weakly_canonical(path);
      fs::path draft = path_.parent_path() / fmt::format(".fairfeed-{}{}", ::getpid(), flag);
      const auto mode = fs::exists(status) ? static_cast<mode_t>(status.permissions()) : mode_t{0666};
      file_ = {::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), ""};
      draft_ = std::move(draft);
    }
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::no_space_on_device) throw;
    refuse_flag(flag, path, error.code().message() + "; name a file that you can write to");
  }
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

void OutputFile::write(std::string_view text) {
  try {
    os::write_all(file_.get(), text);
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), "cannot write " + path_.string());
  }
}

void OutputFile::commit() {
  if (draft_.empty()) return;
  if (::fdatasync(file_.get()) != 0 || ::rename(draft_.c_str(), path_.c_str()) != 0)
    os::throw_errno("cannot write " + path_.string());
  draft_.clear();
  os::sync_name(path_);
}

void refuse_if_same(std::string_view flag, const std::string& output, const std::string& other) {
  std::error_code absent;
  if (fs::exists(output, absent) && !fs::is_regular_file(output, absent)) return;
  if (output == other || fs::equivalent(output, other, absent))
    refuse_flag(flag, output, "this would replace another file of the same command; name a new one");
}

}  // namespace fairfeed::cli
