// Makes a request safe to repeat: one that comes again with the same `request_id` gets the first one's reply.
#pragma once

#include <optional>
#include <string>

#include "api/routes.h"

namespace fairfeed::api {

/// It does nothing for a request with no id. A repeat has the same caller, path and body too.
class Receipt {
 public:
  /// Throws a Refusal.
  explicit Receipt(const Call& call);

  [[nodiscard]] std::optional<Reply> earlier_reply() const;

  /// Call in the step that makes the request's last change.
  void keep(const Reply& reply) const;

 private:
  const Service& service_;
  store::Receipts& receipts_;
  std::string name_;
};

}  // namespace fairfeed::api
