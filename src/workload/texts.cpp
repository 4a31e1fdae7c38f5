#include "workload/texts.h"

#include "core/hashed_set.h"

namespace fairfeed::workload {

std::pair<std::uint32_t, bool> TextIndex::insert(std::string_view text) {
  if (2 * texts_.size() >= slots_.size()) grow();
  const auto hash = static_cast<std::uint32_t>(core::mix(0, text));
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  for (; slots_[at].number != 0; at = (at + 1) & mask) {
    const std::uint32_t number = slots_[at].number - 1;
    if (slots_[at].hash == hash && core::same_text(texts_[number], text)) return {number, false};
  }
  texts_.push_back(text);
  slots_[at] = {hash, static_cast<std::uint32_t>(texts_.size())};
  return {slots_[at].number - 1, true};
}

void TextIndex::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
  const std::size_t mask = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (slot.number == 0) continue;
    std::size_t at = slot.hash & mask;
    while (slots_[at].number != 0) at = (at + 1) & mask;
    slots_[at] = slot;
  }
}

}  // namespace fairfeed::workload
