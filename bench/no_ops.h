// The steps of no_ops_main.cpp. That is a program apart, as it needs fairfeed's allocator and the library's
// benchmarks need the system's.
#pragma once

#include <fmt/format.h>

#include "harness.h"
#include "support/scratch.h"

namespace fairfeed::bench {

struct NoOps {
  double rate = 0;
  double megabytes = 0;
};

template <class... Words>
NoOps no_ops(const Words&... words) {
  const test::Scratch folder;
  const double megabytes = Child{{"sh", "-c", R"(exec "$@" >"$0")", folder.path() / "rate", FAIRFEED_NO_OPS,
                                  fmt::to_string(words)...}}
                               .wait();
  return {std::stod(folder.read("rate")), megabytes};
}

}  // namespace fairfeed::bench
