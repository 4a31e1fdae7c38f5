// libFuzzer's way in, to the target that $FAIRFEED_FUZZ names.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>

#include "targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

// A changed byte mostly breaks the syntax. So every other time, a whole value gives way to an awkward one.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  static constexpr std::array awkward{"0",
                                      "1",
                                      "2",
                                      "-1",
                                      "0.5",
                                      "1e-300",
                                      "1e9",
                                      "1e12",
                                      "1e308",
                                      "-1e308",
                                      "2147483648",
                                      "9223372036854775807",
                                      "-9223372036854775808",
                                      "18446744073709551615",
                                      "null",
                                      "true",
                                      "[]",
                                      "{}",
                                      "[1,1]",
                                      "[null]",
                                      R"({"":0})",
                                      R"("")",
                                      R"("\u0000")",
                                      R"("ann")",
                                      R"("bob")",
                                      R"("1e18s")",
                                      R"("9999-12-31")"};
  std::mt19937 dice{seed};
  std::string text{reinterpret_cast<const char*>(data), size};
  const std::size_t before = text.find_first_of(":=[,| \t", dice() % (size + 1));
  if (dice() % 2 == 0 || before == std::string::npos) return LLVMFuzzerMutate(data, size, max_size);

  const std::size_t start = before + 1;
  const std::size_t end = std::min(text.find_first_of(",]}&| \t\n", start), size);
  text.replace(start, end - start, awkward.at(dice() % awkward.size()));
  return text.copy(reinterpret_cast<char*>(data), max_size);
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fairfeed::fuzz;
  static const char* const name = std::getenv("FAIRFEED_FUZZ");  // NOLINT(concurrency-mt-unsafe): one thread
  static const Target* const target = std::ranges::find(targets, name != nullptr ? name : "", &Target::name);
  require(target != targets.end(), "set FAIRFEED_FUZZ to the name of a folder in tests/fuzz/inputs");
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
