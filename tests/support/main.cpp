#include <algorithm>
#include <cstdlib>
#include <string>

#include <gmock/gmock.h>

#include "support/scale.h"

// Property tests repeat exactly. RC_PARAMS="seed=7 max_success=10000" tries other cases, or more.
int main(int argc, char** argv) {
  const std::string cases = "seed=1 max_success=" + std::to_string(std::max(fairfeed::test::scaled(100), 25));
  ::setenv("RC_PARAMS", cases.c_str(), /*replace=*/0);  // NOLINT(concurrency-mt-unsafe): one thread yet
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
