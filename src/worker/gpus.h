// Finds this machine's NVIDIA GPUs, and which of them other programs are using.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/job.h"
#include "os/wait.h"

namespace fairfeed::worker {

struct Card {
  /// Returns whether an item of CUDA_VISIBLE_DEVICES, which is an index or the start of a UUID, names it.
  [[nodiscard]] bool is_named(const std::string& name) const {
    return name == std::to_string(index) || (name.starts_with("GPU-") && uuid.starts_with(name));
  }

  std::size_t index = 0;  ///< Its place in the order of the PCI bus, which is nvidia-smi's order.
  std::string uuid;
  int minor = 0;  ///< The number of its device file. Only `cards_of_the_driver` knows it.
};

/// Returns the cards that the kernel's driver lists.
std::vector<Card> cards_of_the_driver();

/// Asks nvidia-smi for the cards that this process may use, in the order of the indexes that jobs get. Throws
/// std::invalid_argument if it finds none.
std::vector<Card> find_gpus();

/// While its owner sleeps on it, it asks nvidia-smi every few seconds which of the cards are computing for a
/// process that is not a job's.
class GpuWatch final : public os::Waitable {
 public:
  /// Waits for the first answer. With no cards it never asks.
  explicit GpuWatch(std::vector<Card> cards);

  [[nodiscard]] const job::Devices& in_use() const { return in_use_; }
  /// Returns whether there has been an answer since the last call.
  bool take_news() { return std::exchange(has_news_, false); }

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> events) override;

 private:
  void ask();
  void read_answer();

  std::vector<Card> cards_;
  job::Devices in_use_;
  bool has_news_ = false;
  os::Descriptor answer_;
  std::string answer_so_far_;
  os::Clock::time_point next_question_ = os::Clock::time_point::max();
};

}  // namespace fairfeed::worker
