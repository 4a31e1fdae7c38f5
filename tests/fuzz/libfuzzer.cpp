// libFuzzer's way in, to the target that $FAIRFEED_FUZZ names.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fairfeed::fuzz;
  static const char* const name = std::getenv("FAIRFEED_FUZZ");  // NOLINT(concurrency-mt-unsafe): one thread
  static const Target* const target = std::ranges::find(targets, name != nullptr ? name : "", &Target::name);
  require(target != targets.end(), "set FAIRFEED_FUZZ to the name of a folder in tests/fuzz/inputs");
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
