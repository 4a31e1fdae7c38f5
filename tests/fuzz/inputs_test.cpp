// Each target's seeds, and every input with which fuzzing once broke it.
#include <gtest/gtest.h>

#include "support/scratch.h"
#include "targets.h"

namespace fairfeed::fuzz {
namespace {

TEST(Fuzzed, EveryKeptInputIsReadOrRefused) {
  for (const auto& [name, run] : targets) {
    int inputs = 0;
    for (const auto& file : std::filesystem::directory_iterator{std::filesystem::path{FAIRFEED_SOURCE} /
                                                                "tests/fuzz/inputs" / name}) {
      ++inputs;
      try {
        run(test::contents_of(file));
      } catch (const std::exception& error) {
        ADD_FAILURE() << file << ": " << error.what();
      }
    }
    EXPECT_GT(inputs, 0) << name;
  }
}

}  // namespace
}  // namespace fairfeed::fuzz
