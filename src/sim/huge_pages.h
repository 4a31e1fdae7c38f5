// Fair orders jump around a long backlog, and with small pages a third of the time goes on page lookups.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <vector>

namespace fairfeed::sim {

/// Reserves `count` items in an empty vector, and asks the kernel for huge pages where whole ones fit.
template <class Item>
void reserve_on_huge_pages(std::vector<Item>& items, std::size_t count) {
  items.reserve(count);
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  void* start = items.data();
  std::size_t bytes = count * sizeof(Item);
  if (std::align(huge_page, huge_page, start, bytes) != nullptr)
    ::madvise(start, bytes - bytes % huge_page, MADV_HUGEPAGE);
#endif
}

}  // namespace fairfeed::sim
