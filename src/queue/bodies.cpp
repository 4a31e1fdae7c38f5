#include "queue/bodies.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/display.h"
#include "text/utf8.h"

namespace fairfeed::queue {
namespace {

// Before it is parsed, as each level would take far more memory than its one byte.
void check_depth(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char letter = json[at];
    if (in_string && letter == '\\') ++at;
    if (letter == '"') in_string = !in_string;
    if (in_string) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > limits::max_json_depth) {
      throw Refusal(Fault::invalid, fmt::format("the body is nested over {} deep", limits::max_json_depth));
    }
  }
}

std::string_view name_of(Fault fault) {
  switch (fault) {
    case Fault::invalid: return "invalid";
    case Fault::unknown_caller: return "unknown_caller";
    case Fault::forbidden: return "forbidden";
    case Fault::not_found: return "not_found";
    case Fault::wrong_method: return "wrong_method";
    case Fault::conflict: return "conflict";
    case Fault::too_large: return "too_large";
    case Fault::too_many: return "too_many";
    case Fault::unavailable: return "unavailable";
    case Fault::no_answer: return "no_answer";
    case Fault::internal: break;
  }
  return "internal";
}

}  // namespace

Reply Refusal::reply() const {
  Json body{{"error", name_of(fault_)}, {"message", what()}};
  if (index) body["index"] = *index;
  return {static_cast<int>(fault_), json_reply(body).body};
}

Refusal body_too_large() {
  return {Fault::too_large,
          fmt::format("a body has at most {} bytes; send fewer jobs at a time, in an upload",
                      limits::max_body_bytes)};
}

Json parse_request(const Request& request) {
  if (request.body.empty()) {
    const auto is_text = [](const auto& pair) {
      return text::is_utf8(pair.first) && text::is_utf8(pair.second);
    };
    if (!std::ranges::all_of(request.query, is_text)) throw Refusal(Fault::invalid, "the query is not UTF-8");
    return request.query;
  }
  check_depth(request.body);
  try {
    return Json::parse(request.body);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw Refusal(Fault::invalid,
                  "the body is not JSON: " + text::clipped(message.substr(message.find(' ') + 1), 160));
  }
}

Reply json_reply(const Json& body) {
  return {200, body.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'};
}

}  // namespace fairfeed::queue
