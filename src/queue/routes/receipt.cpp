#include "queue/routes/receipt.h"

#include <fmt/format.h>

#include "core/limits.h"
#include "queue/fields.h"
#include "store/tokens.h"

namespace fairfeed::queue {

// The id comes first, so that the receipts of one client lie together.
Receipt::Receipt(const Call& call) : engine_(call.engine), name_(in_query(call, "request_id")) {
  if (name_.size() > limits::max_request_id_bytes)
    refuse_field("request_id", fmt::format("is over the limit of {} bytes", limits::max_request_id_bytes));
  if (name_.empty()) return;
  name_ +=
      store::hash_of(call.caller().id + '\n' + call.request.path + '\n' + call.request.body).substr(0, 16);
}

std::optional<Reply> Receipt::earlier_reply() const {
  std::optional<std::string> body;
  if (!name_.empty()) body = engine_.receipts.find(name_, engine_.now().wall);
  return body ? std::optional{Reply{200, std::move(*body)}} : std::nullopt;
}

void Receipt::keep(const Reply& reply) const {
  if (!name_.empty()) engine_.receipts.keep(name_, reply.body, engine_.now().wall);
}

}  // namespace fairfeed::queue
