#include <cstdlib>

#include <gmock/gmock.h>

#include "support/scratch.h"

// Property tests repeat exactly. RC_PARAMS="seed=7 max_success=10000" tries other cases, or more.
int main(int argc, char** argv) {
  ::setenv("RC_PARAMS", "seed=1", /*replace=*/0);  // NOLINT(concurrency-mt-unsafe): one thread yet
  const fairfeed::test::Scratch state;             // for the workers that tests start
  ::setenv("XDG_STATE_HOME", state.path().c_str(), /*replace=*/1);  // NOLINT(concurrency-mt-unsafe)
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
