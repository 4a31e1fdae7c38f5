// Makes a request safe to repeat: a second one with the same `request_id` gets the first one's reply.
#pragma once

#include <optional>
#include <string>

#include "api/routes.h"

namespace fairfeed::api {

/// A repeat must also have the same caller, path and body. With no `request_id`, a Receipt does nothing.
class Receipt {
 public:
  /// Throws a Refusal if the `request_id` is too long.
  explicit Receipt(const Call& call);

  [[nodiscard]] std::optional<Reply> earlier_reply() const;

  /// Stores the reply. Call it in the step that makes the request's last change, so they commit together.
  void keep(const Reply& reply) const;

 private:
  const Service& service_;
  store::Receipts& receipts_;
  std::string name_;
};

}  // namespace fairfeed::api
