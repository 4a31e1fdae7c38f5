#include <cstdlib>

#include <gmock/gmock.h>

// Property tests repeat exactly. RC_PARAMS="seed=7 max_success=10000" tries other cases, or more.
int main(int argc, char** argv) {
  ::setenv("RC_PARAMS", "seed=1", /*replace=*/0);  // NOLINT(concurrency-mt-unsafe): one thread yet
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
