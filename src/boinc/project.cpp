#include "boinc/project.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <pugixml.hpp>
#include <system_error>

#include <climits>
#include <fmt/core.h>

#include "core/limits.h"
#include "os/descriptor.h"
#include "os/host.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/utf8.h"

namespace fairfeed::boinc {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view pause_prefix = "fairfeed_pause_";

bool is_project(const fs::path& folder) {
  std::error_code unreadable;
  return fs::is_regular_file(folder / "config.xml", unreadable) &&
         fs::is_directory(folder / "cgi-bin", unreadable);
}

fs::path find_folder(std::optional<std::string> named) {
  const char* variable = std::getenv("BOINC_PROJECT_DIR");  // NOLINT(concurrency-mt-unsafe): one thread
  const char* by = named ? "--project" : "BOINC_PROJECT_DIR";
  if (!named && variable != nullptr) named = variable;
  if (named && is_project(*named)) return *named;
  if (named) {
    throw text::InputError(
        fmt::format("{} is {}, which is not a BOINC project; name the folder that has config.xml and cgi-bin",
                    by, text::printable(*named)));
  }
  for (const char* folder : {".", ".."}) {
    if (is_project(folder)) return folder;
  }
  throw text::InputError(
      "there is no BOINC project here or one folder up; go to the folder that has config.xml and cgi-bin, or "
      "give --project DIR");
}

class Config {
 public:
  explicit Config(const fs::path& path)
      : name_(text::printable(path.string())), text_(read_small_file(path, limits::max_config_bytes)) {
    const pugi::xml_parse_result parsed = document_.load_buffer(text_.data(), text_.size());
    in_bytes_ = parsed.encoding == pugi::encoding_utf8;
    if (!parsed)
      refuse_at(parsed.offset, fmt::format("this is not XML ({}); mend it, as bin/start must read it too",
                                           parsed.description()));
    config_ = document_.child("boinc").child("config");
    if (!config_) refuse_at(0, "there is no <config> inside <boinc>; this is not a project's config.xml");
  }

  [[nodiscard]] std::string string(const char* tag) const {
    std::string joined;
    for (const pugi::xml_node part : last(tag).children()) joined += part.value();
    return std::string{text::trimmed(joined)};
  }

  /// Parses an integer as BOINC does: the prefix 0x means hexadecimal, and a leading 0 means octal.
  [[nodiscard]] std::int64_t whole(const char* tag, std::int64_t least, std::int64_t most) const {
    const std::string value = string(tag);
    char* end = nullptr;
    const std::int64_t number = std::strtoll(value.c_str(), &end, 0);
    if (*end != '\0' || number < least || number > most) {
      refuse(tag, fmt::format("is {}; write a whole number from {} to {}", text::quote(value), least, most));
    }
    return number;
  }

  [[nodiscard]] bool flag(const char* tag) const {
    const pugi::xml_node node = last(tag);
    if (!node) return false;
    if (!string(tag).empty()) return whole(tag, 0, 1) != 0;
    const std::size_t end = text_.find('>', static_cast<std::size_t>(node.offset_debug()));
    return !in_bytes_ || end == std::string::npos ||
           text_[end - 1] == '/';  // <x/> is true, and <x></x> is not
  }

  [[noreturn]] void refuse(const char* tag, std::string_view cause) const {
    refuse_at((last(tag).empty() ? config_ : last(tag)).offset_debug(), fmt::format("<{}> {}", tag, cause));
  }

 private:
  [[nodiscard]] pugi::xml_node last(const char* tag) const {
    pugi::xml_node found;
    for (const pugi::xml_node node : config_.children(tag)) found = node;
    return found;
  }

  [[noreturn]] void refuse_at(std::ptrdiff_t offset, std::string_view cause) const {
    const auto end = text_.begin() + std::clamp(offset, std::ptrdiff_t{0}, std::ssize(text_));
    const std::string line = in_bytes_ ? fmt::format(":{}", 1 + std::count(text_.begin(), end, '\n')) : "";
    throw text::InputError(fmt::format("{}{}: {}", name_, line, cause));
  }

  std::string name_;
  std::string text_;
  bool in_bytes_ = true;  // the file is UTF-8, so the parser's offsets are offsets into text_
  pugi::xml_document document_;
  pugi::xml_node config_;
};

Login login_in(const Config& config) {
  Login login{config.string("db_host"), 0, config.string("db_name"), config.string("db_user"),
              config.string("db_passwd")};
  if (login.name.empty()) config.refuse("db_name", "is missing or empty; name the project's database");
  if (const std::size_t colon = login.host.find(':'); colon != std::string::npos) {
    const std::string port = login.host.substr(colon + 1);
    char* end = nullptr;
    const std::int64_t number = std::strtoll(port.c_str(), &end, 10);
    if (*end != '\0' || number < 1 || number > UINT16_MAX)
      config.refuse("db_host", "has a bad port; write HOST or HOST:PORT");
    login.port = static_cast<unsigned>(number);
    login.host.resize(colon);
  } else if (login.host == os::host_name()) {
    login.host = "localhost";
  }
  return login;
}

}  // namespace

Project Project::find(const std::optional<std::string>& folder) {
  const fs::path found = fs::canonical(find_folder(folder));
  const Config config{found / "config.xml"};
  Project project{.folder = found, .login = login_in(config)};

  // The schedulers derive the semaphore's key from <project_dir>, and the trigger files are in that folder.
  if (const std::string named = config.string("project_dir"); !named.empty()) {
    std::error_code missing;
    if (!fs::equivalent(named, found, missing)) {
      config.refuse("project_dir",
                    "is not the folder that this file is in; correct it, or run the feeder there");
    }
  }
  project.shmem_key = static_cast<int>(config.whole("shmem_key", INT_MIN, UINT_MAX));
  if (project.shmem_key == 0)
    config.refuse("shmem_key", "is missing or 0; give a key that no other project has, like 0x1111abcd");
  if (const auto slots = config.whole("shmem_work_items", 0, INT_MAX); slots > 0)
    project.slots = static_cast<std::size_t>(slots);
  project.homogeneous_redundancy =
      static_cast<int>(config.whole("homogeneous_redundancy", 0, last_redundancy_type));
  project.reliable_on_priority = static_cast<int>(config.whole("reliable_on_priority", INT_MIN, INT_MAX));
  project.dont_send_jobs = config.flag("dont_send_jobs");
  project.job_size_matching = config.flag("job_size_matching");
  project.non_cpu_intensive = config.flag("non_cpu_intensive");
  if (config.flag("hr_allocate_slots")) {
    config.refuse("hr_allocate_slots",
                  "keeps slots for each class of host, which fairfeed-boinc cannot do; remove it "
                  "(homogeneous redundancy works without it), or keep the stock feeder");
  }
  return project;
}

bool Project::has(const char* file) const { return ::access((folder / file).c_str(), F_OK) == 0; }

fs::path Project::pause_file(std::int64_t user) const {
  return folder / fmt::format("{}{}", pause_prefix, user);
}

std::set<std::int64_t> Project::paused_users() const {
  std::set<std::int64_t> users;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(pause_prefix)) continue;
    std::int64_t user = 0;
    std::from_chars(name.data() + pause_prefix.size(), name.data() + name.size(), user);
    if (entry.path() == pause_file(user)) users.insert(user);
  }
  return users;
}

bool replace_file(const fs::path& path, std::string_view contents) {
  const std::string draft = path.string() + ".new";
  std::ofstream file{draft};
  file << contents;
  file.close();
  return file && std::rename(draft.c_str(), path.c_str()) == 0;
}

std::string read_small_file(const fs::path& path, std::size_t most) {
  std::string bytes;
  try {
    const os::Descriptor file = os::open_file(path, O_RDONLY);
    std::array<char, 16'384> buffer{};
    while (bytes.size() <= most) {
      const ssize_t count = ::read(file.get(), buffer.data(), buffer.size());
      if (count < 0) os::throw_errno("cannot read");
      if (count == 0) return bytes;
      bytes.append(buffer.data(), static_cast<std::size_t>(count));
    }
  } catch (const std::system_error& error) {
    throw text::InputError(
        fmt::format("cannot read {}: {}", text::printable(path.string()), error.code().message()));
  }
  throw text::InputError(fmt::format("{} has over {} bytes, which is too many for such a file",
                                     text::printable(path.string()), most));
}

}  // namespace fairfeed::boinc
