// One request's way through the proxy.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "core/subject.h"
#include "fairfeed/lease.h"
#include "policy/classifier.h"
#include "proxy/keys.h"
#include "proxy/message.h"
#include "proxy/tokens.h"

namespace fairfeed::proxy {

struct Connection;
struct Transfer;

/// Its Subject is what the policy reads, and points into `classified`.
struct Exchange : core::Subject {
  Request request;
  Reply reply;
  Connection* connection = nullptr;

  // These say who is asking.
  std::string user;
  std::string key_hash;
  std::shared_ptr<const KeyHolder> holder;  ///< null unless the user showed a key from the file
  bool bypasses = false;

  // These are of its turn.
  policy::Classified classified;
  std::optional<std::uint64_t> id;  ///< the scheduler's, while it waits
  std::optional<Lease<core::Subject*>> lease;
  std::optional<TokenCount> tokens;
  Transfer* transfer = nullptr;  ///< set while it is at an upstream

  // These are for the access log.
  std::chrono::system_clock::time_point arrival;
  std::optional<Clock::time_point> queued;
  std::optional<Clock::time_point> started;
  std::optional<Clock::time_point> ended;
  std::string_view upstream;  ///< set once it may have reached that one
  double cost = 0;
  const char* outcome = "hung_up";
};

}  // namespace fairfeed::proxy
