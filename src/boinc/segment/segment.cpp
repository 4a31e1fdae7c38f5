#include "boinc/segment/segment.h"

#include <sys/sem.h>
#include <sys/shm.h>

#include <cerrno>
#include <csignal>
#include <ctime>

#include <climits>
#include <fmt/core.h>

#include "os/descriptor.h"
#include "text/input_error.h"

namespace fairfeed::boinc {
namespace {

// The schedulers run as the web server's user, so the segment and semaphore are world-writable, as in BOINC.
constexpr int open_to_all = 0666;

bool add_to_semaphore(int semaphore, std::int16_t amount) {
  sembuf change{0, amount, SEM_UNDO};
  const timespec patience{0, 20'000'000};
  return ::semtimedop(semaphore, &change, 1, &patience) == 0;
}

}  // namespace

std::size_t segment_bytes(const Layout& layout, std::size_t slots) {
  const std::size_t most = (INT_MAX - layout.header().size) / layout.structs.at("WU_RESULT").size;
  if (slots > most) {
    throw text::InputError(
        fmt::format("<shmem_work_items> is {}, but the scheduler can read no segment of 2 GiB or more; lower "
                    "it to {} or less",
                    slots, most));
  }
  return layout.header().size + slots * layout.size_of("WU_RESULT");
}

std::optional<pid_t> running_feeder(const Project& project) {
  shmid_ds status{};
  const int memory = ::shmget(project.shmem_key, 0, 0);
  if (memory < 0 || ::shmctl(memory, IPC_STAT, &status) != 0) return std::nullopt;
  return status.shm_nattch > 0 && is_alive(status.shm_cpid) ? std::optional{status.shm_cpid} : std::nullopt;
}

bool is_alive(pid_t pid) { return pid > 0 && (::kill(pid, 0) == 0 || errno == EPERM); }

key_t semaphore_key(const Project& project) {
  const key_t key = ::ftok(project.folder.c_str(), 'a');
  if (key == -1) os::throw_errno("cannot make the semaphore's key from the project's folder");
  return key;
}

Segment::Segment(const Project& project, const Layout& layout)
    : layout_(layout),
      slots_(project.slots),
      slot_bytes_(layout.size_of("WU_RESULT")),
      first_state_(layout.header().size + layout.structs.at("WU_RESULT").members.at("state").offset) {
  if (const std::optional<pid_t> other = running_feeder(project)) {
    throw text::InputError(
        fmt::format("process {} is feeding the segment {:#x} already; stop it first, or if it is another "
                    "project's, change <shmem_key>",
                    *other, static_cast<unsigned>(project.shmem_key)));
  }
  try {
    create(project);
  } catch (...) {
    remove();
    throw;
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has found the layout's member already
Segment::~Segment() {
  set_ready(false);
  remove();
}

void Segment::create(const Project& project) {
  const std::size_t bytes = segment_bytes(layout_, slots_);
  if (const int old = ::shmget(project.shmem_key, 0, 0); old >= 0 && ::shmctl(old, IPC_RMID, nullptr) != 0) {
    os::throw_errno("cannot remove the old segment (as its owner, run ipcrm)");
  }
  memory_ = ::shmget(project.shmem_key, bytes, IPC_CREAT | IPC_EXCL | open_to_all);
  if (memory_ < 0)
    os::throw_errno(fmt::format("cannot make a segment of {} bytes (see sysctl kernel.shmmax)", bytes));
  void* start = ::shmat(memory_, nullptr, 0);
  if (reinterpret_cast<std::intptr_t>(start) == -1) os::throw_errno("cannot attach the segment");
  start_ = static_cast<std::byte*>(start);

  const key_t key = semaphore_key(project);
  if (const int old = ::semget(key, 0, 0); old >= 0 && ::semctl(old, 0, IPC_RMID) != 0) {
    os::throw_errno("cannot remove the old semaphore (as its owner, run ipcrm)");
  }
  semaphore_ = ::semget(key, 1, IPC_CREAT | IPC_EXCL | open_to_all);
  if (semaphore_ < 0 || ::semctl(semaphore_, 0, SETVAL, 1) != 0) os::throw_errno("cannot make the semaphore");

  const Record head = header();
  const auto set = [&](std::string_view name, std::size_t value) {
    head[name].set(static_cast<std::int64_t>(value));
  };
  set("ss_size", bytes);
  set("wu_result_size", slot_bytes_);
  set("max_wu_results", slots_);
  for (const std::string table : {"platform", "app", "app_version", "assignment"}) {
    const Member& rows = layout_.header().members.at(table + "s");
    set(table + "_size", layout_.size_of(rows.type));
    set("max_" + table + "s", rows.count);
  }
}

void Segment::remove() noexcept {
  if (start_ != nullptr) ::shmdt(start_);
  if (memory_ >= 0) ::shmctl(memory_, IPC_RMID, nullptr);
  if (semaphore_ >= 0) ::semctl(semaphore_, 0, IPC_RMID);
}

std::atomic_ref<std::int32_t> Segment::state(std::size_t index) const {
  return std::atomic_ref{
      *static_cast<std::int32_t*>(static_cast<void*>(start_ + first_state_ + index * slot_bytes_))};
}

void Segment::set_ready(bool ready) const {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  header()["ready"].set(ready ? 1 : 0);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

// A scheduler tests a slot and writes its pid in two steps, so a compare-and-swap needs the semaphore too.
bool Segment::take_back(std::size_t index) const {
  if (state(index).load() != slot_present || !add_to_semaphore(semaphore_, -1)) return false;
  std::int32_t present = slot_present;
  const bool taken = state(index).compare_exchange_strong(present, slot_empty);
  add_to_semaphore(semaphore_, 1);
  return taken;
}

bool Segment::is_intact() const {
  shmid_ds status{};
  return ::shmctl(memory_, IPC_STAT, &status) == 0 && (status.shm_perm.mode & SHM_DEST) == 0 &&
         ::semctl(semaphore_, 0, GETVAL) >= 0;
}

}  // namespace fairfeed::boinc
