#include "job/spool.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <fstream>
#include <random>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "os/folder.h"

namespace fairfeed::job {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using core::Duration;

// A record's first byte is the owner's order: a Stop as a digit, or 0. A line of JSON follows for the start,
// and one for the end. A later release must be able to read them, so members are only ever added.
constexpr char no_order = '0';

// The supervisors lock bytes of this file, and its modification time is that of the leases' last renewal.
constexpr const char* locks_file = "locks";

// Unlike the steady clock, this one goes on while the machine is suspended, as the server's does.
Duration since_boot() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds{now.tv_sec} + Duration{now.tv_nsec / 1'000};
}

Duration modified(const struct stat& file) {
  return std::chrono::seconds{file.st_mtim.tv_sec} + Duration{file.st_mtim.tv_nsec / 1'000};
}

struct flock lock_on(std::int64_t byte) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

fs::path keyboard_of(fs::path record) { return record += ".keys"; }

// This file has one byte for each signal, which is its number, and is negative if it is for all processes.
fs::path signals_of(fs::path record) { return record += ".signals"; }

// Returns the record's complete lines.
std::vector<nlohmann::json> lines_in(const fs::path& record) {
  std::ifstream file{record};
  std::vector<nlohmann::json> lines;
  file.ignore();
  for (std::string line; std::getline(file, line);) {
    if (auto object = nlohmann::json::parse(line, nullptr, false); object.is_object())
      lines.push_back(std::move(object));
  }
  return lines;
}

bool append_line(const os::Descriptor& file, const std::string& line) {
  return ::write(file.get(), line.data(), line.size()) == std::ssize(line);
}

}  // namespace

Spool::Spool(fs::path folder) : folder_(std::move(folder)) {
  os::Folder::at(folder_).keep();
  locks_ = os::open_file(folder_ / locks_file, O_RDWR | O_CREAT);
}

fs::path Spool::path_of(AttemptId id) const {
  return folder_ / fmt::format("{}.{}", static_cast<std::int64_t>(id.job), id.attempt);
}

std::vector<Spool::Entry> Spool::entries() const {
  std::vector<Entry> all;
  std::error_code absent;
  for (const fs::directory_entry& file : fs::directory_iterator{folder_, absent}) {
    std::istringstream name{file.path().filename()};
    std::int64_t job = 0;
    int attempt = 0;
    (name >> job).ignore() >> attempt;
    if (path_of({JobId{job}, attempt}) != file.path()) continue;
    const std::vector<nlohmann::json> lines = lines_in(file);
    all.push_back({{JobId{job}, attempt},
                   lines.empty() ? "" : lines[0].value("lease", ""),
                   !lines.empty() && lines[0].value("terminal", false)});
  }
  return all;
}

// The lock is tested before the end is looked for, since the supervisor may exit between the two.
std::optional<Outcome> Spool::outcome_of(AttemptId id) const {
  std::vector<nlohmann::json> lines = lines_in(path_of(id));
  Outcome outcome{id.job, id.attempt, Ending::interrupted};
  if (lines.empty()) return outcome;
  if (lines.size() == 1) {
    struct flock lock = lock_on(lines[0].value("lock", std::int64_t{}));
    if (::fcntl(locks_.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK) return std::nullopt;
    if (auto again = lines_in(path_of(id)); again.size() > 1) lines = std::move(again);
  }
  const auto number = [&](const char* name) { return lines.back().value(name, std::int64_t{}); };
  const WallTime started{Duration{lines[0].value("started_us", std::int64_t{})}};
  outcome.started = started;
  if (lines.size() > 1) {
    outcome.ending = static_cast<Ending>(number("ending"));
    outcome.code = static_cast<int>(number("code"));
    outcome.runtime = Duration{number("runtime_us")};
    outcome.used = {Duration{number("cpu_us")}, number("peak_memory")};
    if (is_reportable(outcome.ending)) return outcome;
  }
  struct stat file {};
  ::stat(path_of(id).c_str(), &file);
  return Outcome{id.job, id.attempt, Ending::lost,
                 0,      started,    std::max(WallTime{modified(file)} - started, Duration{})};
}

void Spool::ask_to_stop(AttemptId id, Stop how) const {
  std::fstream record{path_of(id), std::ios::in | std::ios::out};
  const int order = std::max(record.get(), no_order + static_cast<int>(how));
  record.seekp(0).put(static_cast<char>(order));
}

bool Spool::type(AttemptId id, std::string_view line) const {
  const int keyboard = ::open(keyboard_of(path_of(id)).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
  return keyboard >= 0 && append_line({keyboard, ""}, std::string{line} + '\n');
}

void Spool::signal(AttemptId id, Signal signal) const {
  std::ofstream{signals_of(path_of(id)), std::ios::app}.put(
      static_cast<char>(signal.is_for_all ? -signal.number : signal.number));
}

void Spool::remove(AttemptId id) const {
  const fs::path record = path_of(id);
  ::unlink(record.c_str());
  ::unlink(signals_of(record).c_str());
}

void Spool::confirm_leases(Duration ago) const {
  const Duration time = since_boot() - ago;
  const timespec stamp{time / 1s, (time % 1s).count() * 1'000};
  ::futimens(locks_.get(), std::array{stamp, stamp}.data());
}

Supervision::Supervision(const fs::path& folder)
    : spool_(folder),
      lock_(os::open_file(folder / locks_file, O_RDWR)),
      lock_number_(std::int64_t{::getpid()} << 32U | std::random_device{}()) {
  struct flock lock = lock_on(lock_number_);
  if (::fcntl(lock_.get(), F_OFD_SETLK, &lock) != 0) os::throw_errno("cannot lock " + folder.string());
}

bool Supervision::begin(const Launch& launch) {
  id_ = {launch.job, launch.attempt};
  terms_ = launch.terms;
  began_ = touched_ = since_boot();
  signals_taken_ = 0;
  const int file =
      ::open(spool_.path_of(id_).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return false;
  record_ = {file, ""};
  const nlohmann::json start{{"lock", lock_number_},
                             {"started_us", wall_now().time_since_epoch().count()},
                             {"lease", launch.lease},
                             {"terminal", launch.work.has_terminal}};
  if (!append_line(record_, no_order + start.dump() + '\n')) abandon();
  return has_record();
}

std::optional<Stop> Supervision::look_for_orders() {
  const Duration now = since_boot();
  struct stat file {};
  if (::fstat(record_.get(), &file) == 0 && file.st_nlink == 0) return Stop::soon;
  if (now > touched_ + 5s && ::futimens(record_.get(), nullptr) == 0) touched_ = now;
  if (terms_.length > Duration::zero() && ::fstat(lock_.get(), &file) == 0) {
    // A time in the future is left from before the machine last started, or from the file's creation.
    const Duration renewed = modified(file) > since_boot() ? began_ : std::max(modified(file), began_);
    if (now > renewed + terms_.longest_silence_at(renewed - began_)) return Stop::soon;
  }
  char order = no_order;
  if (::pread(record_.get(), &order, 1, 0) != 1 || order == no_order) return std::nullopt;
  return order == no_order + static_cast<int>(Stop::with_its_grace) ? Stop::with_its_grace : Stop::soon;
}

std::vector<Signal> Supervision::take_signals() {
  std::ifstream file{signals_of(spool_.path_of(id_))};
  file.seekg(static_cast<std::streamoff>(signals_taken_));
  std::vector<Signal> signals;
  for (char byte = 0; file.get(byte); ++signals_taken_) {
    const auto number = static_cast<std::int8_t>(byte);
    signals.push_back({std::abs(number), number < 0});
  }
  return signals;
}

os::Descriptor Supervision::open_keyboard() const {
  const fs::path keyboard = keyboard_of(spool_.path_of(id_));
  ::mkfifo(keyboard.c_str(), S_IRUSR | S_IWUSR);
  return os::open_file(keyboard, O_RDWR | O_NONBLOCK);
}

void Supervision::end(const Outcome& outcome) {
  if (!record_) return;
  const Consumption used = outcome.used.value_or(Consumption{});
  const nlohmann::json end{{"ending", static_cast<int>(outcome.ending)},
                           {"code", outcome.code},
                           {"runtime_us", outcome.runtime.count()},
                           {"cpu_us", used.cpu_time.count()},
                           {"peak_memory", used.peak_memory}};
  append_line(std::exchange(record_, {}), end.dump() + '\n');
  ::unlink(keyboard_of(spool_.path_of(id_)).c_str());
}

void Supervision::abandon() {
  if (std::exchange(record_, {})) spool_.remove(id_);
}

std::string encode_typing(const Typing& typing) {
  const std::vector<unsigned char> keys{typing.keys.begin(), typing.keys.end()};
  return fmt::format("{} {} {:02x}", typing.rows, typing.columns, fmt::join(keys, ""));
}

std::optional<Typing> decode_typing(std::string_view line) {
  std::istringstream words{std::string{line}};
  Typing typing;
  std::string keys;
  if (!(words >> typing.rows >> typing.columns)) return std::nullopt;
  words >> keys;
  for (std::size_t at = 0; at + 2 <= keys.size(); at += 2) {
    unsigned char key = 0;
    std::from_chars(&keys[at], &keys[at + 2], key, 16);
    typing.keys += static_cast<char>(key);
  }
  return typing;
}

}  // namespace fairfeed::job
