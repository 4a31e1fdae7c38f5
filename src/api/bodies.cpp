#include "api/bodies.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/display.h"
#include "text/utf8.h"

namespace fairfeed::api {
namespace {

constexpr std::size_t bytes_parsed_at_once = 64'000;

// Calls `visit(at, depth, opens)` at each bracket or brace outside strings, with the depth of its contents.
// It refuses deep nesting before any parsing, since each level costs far more memory than its one byte.
template <class Visit>
void for_each_bracket(std::string_view json, Visit visit) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char letter = json[at];
    if (in_string && letter == '\\') ++at;
    if (letter == '"') in_string = !in_string;
    if (in_string) continue;
    if (letter == ']' || letter == '}') visit(at, depth--, false);
    if (letter != '[' && letter != '{') continue;
    if (++depth > limits::max_json_depth)
      throw Refusal(Fault::invalid, fmt::format("the body is nested over {} deep", limits::max_json_depth));
    visit(at, depth, true);
  }
}

Json parse_json(std::string_view text) try {
  return Json::parse(text);
} catch (const Json::exception& error) {
  const std::string_view message = error.what();
  throw Refusal(Fault::invalid,
                "the body is not JSON: " + text::clipped(message.substr(message.find(' ') + 1), 160));
}

// Parses one part of the body. On an error it parses all of it, so the message has the right position.
Json parse_part(std::string_view part, std::string_view body) {
  Json value = Json::parse(part, nullptr, /*allow_exceptions=*/false);
  if (!value.is_discarded()) return value;
  parse_json(body);
  throw Refusal(Fault::invalid, "the body is not JSON");
}

std::string_view error_code_of(Fault fault) {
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

Reply reply_to(const Refusal& refusal) {
  Json body{{"error", error_code_of(refusal.fault())}, {"message", refusal.what()}};
  if (refusal.index) body["index"] = *refusal.index;
  return {static_cast<int>(refusal.fault()), json_reply(body).body};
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
  for_each_bracket(request.body, [](std::size_t /*at*/, int /*depth*/, bool /*opens*/) {});
  return parse_json(request.body);
}

// In `top`, each item that is not yet parsed is replaced by `[N]`, where N is its index in `items_`.
Outline::Outline(const Request& request) {
  const std::string_view body = request.body;
  if (body.size() <= bytes_parsed_at_once) {
    top = parse_request(request);
    return;
  }
  constexpr int depth_of_an_item = 3;
  std::string outline;
  std::size_t from = 0;
  for_each_bracket(body, [&](std::size_t at, int depth, bool opens) {
    if (depth != depth_of_an_item) return;
    const std::size_t start = std::exchange(from, opens ? at : at + 1);
    if (opens) {
      outline += body.substr(start, at - start);
    } else {
      outline += fmt::format("[{}]", items_.size());
      items_.emplace_back(start, from - start);
    }
  });
  top = parse_part(outline += body.substr(from), body);
}

Json Outline::take(const Request& request, Json& item) const {
  if (items_.empty() || !item.is_array()) return std::move(item);
  const auto [start, size] = items_.at(item.at(0));
  return parse_part(std::string_view{request.body}.substr(start, size), request.body);
}

Reply json_reply(const Json& body) {
  return {200, body.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'};
}

}  // namespace fairfeed::api
