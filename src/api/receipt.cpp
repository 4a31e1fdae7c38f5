#include "api/receipt.h"

#include <fmt/format.h>

#include "core/limits.h"
#include "job/fields.h"
#include "store/tokens.h"

namespace fairfeed::api {

// A receipt's name starts with the request's id, so that one client's receipts are adjacent in the index.
Receipt::Receipt(const Call& call)
    : service_(call.service), receipts_(call.records.receipts), name_(in_query(call, "request_id")) {
  if (name_.size() > limits::max_request_id_bytes)
    refuse_field("request_id", fmt::format("is over the limit of {} bytes", limits::max_request_id_bytes));
  if (name_.empty()) return;
  name_ +=
      store::hash_of(call.caller().id + '\n' + call.request.path + '\n' + call.request.body).substr(0, 16);
}

std::optional<Reply> Receipt::earlier_reply() const {
  std::optional<std::string> body;
  if (!name_.empty()) body = receipts_.find(name_, service_.now().wall);
  return body ? std::optional{Reply{200, std::move(*body)}} : std::nullopt;
}

void Receipt::keep(const Reply& reply) const {
  if (!name_.empty()) receipts_.keep(name_, reply.body, service_.now().wall);
}

}  // namespace fairfeed::api
