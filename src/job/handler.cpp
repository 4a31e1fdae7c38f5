#include "job/handler.h"

#include "job/rapidjson.h"
#include "text/utf8.h"

namespace fairfeed::job {
namespace {

// Takes the two members that name a call, and stops the parser once it has both.
// NOLINTBEGIN(readability-identifier-naming): RapidJSON's
class CallReader : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, CallReader> {
 public:
  bool Default() {
    wanted_ = nullptr;
    return true;
  }
  bool StartObject() { return descend(1); }
  bool StartArray() { return descend(1); }
  bool EndObject(rapidjson::SizeType /*count*/) { return descend(-1); }
  bool EndArray(rapidjson::SizeType /*count*/) { return descend(-1); }

  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view key{text, size};
    if (depth_ == 1 && (key == "handler" || key == "module"))
      wanted_ = key == "handler" ? &function : &module;
    return true;
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (wanted_ != nullptr) std::exchange(wanted_, nullptr)->assign(text, size);
    return function.empty() || module.empty();
  }

  std::string function;
  std::string module;

 private:
  bool descend(int levels) {
    depth_ += levels;
    return Default();
  }

  int depth_ = 0;
  std::string* wanted_ = nullptr;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

std::string handler_of(const Work& work) {
  if (!work.handler.empty() || !work.is_payload || work.command.find(R"("handler")") == std::string::npos)
    return work.handler;
  CallReader call;
  rapidjson::StringStream payload{work.command.c_str()};
  rapidjson::Reader{}.Parse<rapidjson::kParseIterativeFlag>(payload, call);
  if (call.function.empty()) return "";
  std::string name = call.module.empty() ? call.function : call.module + '.' + call.function;
  const bool is_a_name =
      name.size() <= limits::max_name_bytes && name.find('\0') == std::string::npos && text::is_utf8(name);
  return is_a_name ? std::move(name) : "";
}

}  // namespace fairfeed::job
