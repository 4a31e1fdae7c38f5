#include "worker/cgroup.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>

#include "worker/gpus.h"

namespace fairfeed::worker {
namespace {

namespace fs = std::filesystem;

constexpr const char* cgroups = "/sys/fs/cgroup";

fs::path own_cgroup() {
  std::ifstream memberships{"/proc/self/cgroup"};
  for (std::string line; std::getline(memberships, line);) {
    if (line.starts_with("0::/")) return cgroups / fs::path{line.substr(4)};
  }
  return cgroups;
}

bool is_delegated(const fs::path& group) {
  return std::ranges::any_of(std::array{"user.delegate", "trusted.delegate"}, [&](const char* mark) {
    char value = 0;
    return ::getxattr(group.c_str(), mark, &value, 1) == 1 && value == '1';
  });
}

void write_control(const fs::path& file, const std::string& value) {
  if (::write(os::open_file(file, O_WRONLY).get(), value.data(), value.size()) < 0)
    os::throw_errno("cannot write " + file.string());
}

Enforcement by_watching(const std::string& cause) {
  return {
      {},
      "--enforce watches each job's processes, and limits their memory and CPUs but not their devices, as " +
          cause};
}

// Returns a program for the kernel that refuses the character devices of NVIDIA's with these minor numbers.
std::vector<bpf_insn> refusing(const std::vector<int>& minors) {
  constexpr int nvidia_major = 195;
  const auto load = [](std::size_t offset) {
    return bpf_insn{BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, static_cast<std::int16_t>(offset), 0};
  };
  const auto skip_if = [](unsigned test, int value, std::size_t count) {
    return bpf_insn{static_cast<std::uint8_t>(BPF_JMP | BPF_K | test), BPF_REG_2, 0,
                    static_cast<std::int16_t>(count), value};
  };
  std::vector<bpf_insn> program{load(offsetof(bpf_cgroup_dev_ctx, access_type)),
                                {BPF_ALU | BPF_AND | BPF_K, BPF_REG_2, 0, 0, 0xFFFF},
                                skip_if(BPF_JNE, BPF_DEVCG_DEV_CHAR, minors.size() + 3),
                                load(offsetof(bpf_cgroup_dev_ctx, major)),
                                skip_if(BPF_JNE, nvidia_major, minors.size() + 1),
                                load(offsetof(bpf_cgroup_dev_ctx, minor))};
  for (std::size_t index = 0; index < minors.size(); ++index)
    program.push_back(skip_if(BPF_JEQ, minors[index], minors.size() - index + 1));
  for (const int is_allowed : {1, 0}) {
    program.push_back({BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, is_allowed});
    program.push_back({BPF_JMP | BPF_EXIT, 0, 0, 0, 0});
  }
  return program;
}

// Returns an empty descriptor if the kernel refuses the program, as it does for any account but root.
os::Descriptor loaded(const std::vector<bpf_insn>& program) {
  bpf_attr request{};
  request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  request.insn_cnt = static_cast<std::uint32_t>(program.size());
  request.insns = reinterpret_cast<std::uintptr_t>(program.data());
  request.license = reinterpret_cast<std::uintptr_t>("");
  const auto fd = static_cast<int>(::syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request));
  return fd < 0 ? os::Descriptor{} : os::Descriptor{fd, ""};
}

}  // namespace

// A group that limits its children may hold no process itself, so this one moves into a child. systemd could
// then not restart a service there while jobs run, unless it starts the service in such a child itself.
Enforcement prepare_to_enforce() try {
  const fs::path own = own_cgroup();
  const fs::path group = is_delegated(own) ? own : own.parent_path();
  if (!is_delegated(group)) return by_watching("no cgroup v2 has been delegated to this worker");
  if (group == own && own.extension() == ".service")
    return by_watching("its unit has no DelegateSubgroup, which needs systemd 254");
  if (group == own) {
    fs::create_directory(group / "main");
    write_control(group / "main/cgroup.procs", "0");
  }
  write_control(group / "cgroup.subtree_control", "+memory +cpu");
  for (const fs::directory_entry& left : fs::directory_iterator{group}) {
    if (left.path().filename().string().starts_with("job-")) ::rmdir(left.path().c_str());  // if it is empty
  }
  return {group, "--enforce uses cgroup v2 under " + group.string() + ", and limits each job's " +
                     (loaded(refusing({0})) ? "memory, CPUs and NVIDIA GPUs"
                                            : "memory and CPUs; only root may limit its devices")};
} catch (const std::system_error& error) {
  return by_watching(std::string{"it "} + error.what());
}

JobGroup::JobGroup(const fs::path& parent, Allowance allowance)
    : folder_(parent / ("job-" + std::to_string(::getpid()))) {
  constexpr double period = 100'000;
  constexpr double least_quota = 1'000;
  ::rmdir(folder_.c_str());
  fs::create_directory(folder_);
  if (allowance.memory > 0) {
    write_control(folder_ / "memory.max", std::to_string(std::llround(allowance.memory)));
    write_control(folder_ / "memory.oom.group", "1");
    if (fs::exists(folder_ / "memory.swap.max")) write_control(folder_ / "memory.swap.max", "0");
  }
  if (allowance.cpus > 0) {
    const double quota = std::clamp(allowance.cpus * period, least_quota, 1e12);
    write_control(folder_ / "cpu.max",
                  std::to_string(std::llround(quota)) + " " + std::to_string(std::llround(period)));
  }
  entrance_ = os::open_file(folder_ / "cgroup.procs", O_WRONLY);
}

JobGroup::~JobGroup() { ::rmdir(folder_.c_str()); }

void JobGroup::confine_to_gpus(Variables& variables) const {
  const std::vector<Card> cards = cards_of_the_driver();
  std::string& visible = variables["CUDA_VISIBLE_DEVICES"];
  std::vector<int> denied(cards.size());
  std::ranges::transform(cards, denied.begin(), &Card::minor);
  std::string uuids;
  std::istringstream listed{visible};
  for (std::string name; std::getline(listed, name, ',');) {
    const auto card = std::ranges::find_if(cards, [&](const Card& one) { return one.is_named(name); });
    if (card == cards.end()) return;  // it is a part of a card, or another maker's
    std::erase(denied, card->minor);
    uuids += (uuids.empty() ? "" : ",") + card->uuid;
  }
  const os::Descriptor program = denied.empty() ? os::Descriptor{} : loaded(refusing(denied));
  if (!program) return;
  const os::Descriptor group = os::open_file(folder_, O_RDONLY | O_DIRECTORY);
  bpf_attr request{};
  request.target_fd = static_cast<std::uint32_t>(group.get());
  request.attach_bpf_fd = static_cast<std::uint32_t>(program.get());
  request.attach_type = BPF_CGROUP_DEVICE;
  request.attach_flags = BPF_F_ALLOW_MULTI;
  if (::syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof request) != 0) return;
  visible = uuids;
}

bool JobGroup::ran_out_of_memory() const {
  std::ifstream events{folder_ / "memory.events"};
  std::int64_t count = 0;
  for (std::string name; events >> name >> count;) {
    if (name == "oom_kill") return count > 0;
  }
  return false;
}

}  // namespace fairfeed::worker
