// Selects jobs by their handler or by a label, which no index covers.
#pragma once

#include "api/routes.h"

namespace fairfeed::api {

struct Contents {
  [[nodiscard]] bool is_any() const { return handler.empty() && !label; }

  std::string handler;
  std::optional<job::Labels::value_type> label;
};

/// Reads the request's `handler`, and its `label`, which is written as NAME=VALUE.
Contents contents_from(const Fields& fields);

/// Keeps the jobs of the scan that have these contents. If the jobs are large it reads only the first of
/// them, and has the scan go on from there.
void narrow(const Service& service, const Contents& wanted, store::Scan& scan);

}  // namespace fairfeed::api
