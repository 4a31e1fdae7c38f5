#include "proxy/tokens.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "core/limits.h"

namespace fairfeed::proxy {
namespace {

constexpr double bytes_in_a_token = 4;

// A larger request is mostly images or sound, which make far fewer tokens than their size suggests.
constexpr double most_estimated = 32'000;
constexpr double most_stated = 1e8;
constexpr std::size_t deepest_read = 16;

}  // namespace

// Finds `usage` at the top of a reply, or in the `response` or `message` of an event, and counts the strings
// in which the API's endpoints put a model's words.
class TokenCount::Reader final : public nlohmann::json::json_sax_t {
 public:
  Reader(TokenCount& count, bool is_usage) : count_(count), key_(is_usage ? "usage" : "") {}

  bool key(std::string& name) override {
    key_ = name;
    return true;
  }

  bool string(std::string& text) override {
    constexpr std::array<std::string_view, 6> words{"content",   "text",      "delta",
                                                    "arguments", "reasoning", "reasoning_content"};
    if (text.empty() || std::ranges::count(words, key_) == 0) return true;
    ++count_.pieces_;
    count_.text_bytes_ += text.size();
    return true;
  }

  bool number_unsigned(std::uint64_t number) override {
    if (open_.empty() || open_.size() > 3 || open_.back() != "usage") return true;
    const double tokens = std::min(static_cast<double>(number), most_stated);
    if (key_ == "prompt_tokens" || key_ == "input_tokens") count_.stated_input_ = tokens;
    if (key_ == "completion_tokens" || key_ == "output_tokens") stated_output = tokens;
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    open_.push_back(std::exchange(key_, ""));
    return open_.size() <= deepest_read;
  }
  bool end_object() override {
    open_.pop_back();
    key_.clear();
    return true;
  }
  bool start_array(std::size_t size) override { return start_object(size); }
  bool end_array() override { return end_object(); }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(std::int64_t /*number*/) override { return true; }
  bool number_float(double /*number*/, const std::string& /*text*/) override { return true; }
  bool binary(binary_t& /*bytes*/) override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

  std::optional<double> stated_output;

 private:
  TokenCount& count_;
  std::string key_;
  std::vector<std::string> open_;  // the keys of the objects and arrays that it is in
};

double estimated_input(std::size_t bytes) {
  return std::clamp(std::ceil(static_cast<double>(bytes) / bytes_in_a_token), 1.0, most_estimated);
}

// An event usually has one token, but a busy server may put several in it.
double TokenCount::output() const {
  return stated_output_.value_or(0) +
         std::max(static_cast<double>(pieces_),
                  std::floor(static_cast<double>(text_bytes_) / bytes_in_a_token));
}

void TokenCount::read(std::string_view bytes, bool is_stream) {
  is_stream_ = is_stream;
  for (std::size_t end = 0; is_stream && (end = bytes.find('\n')) != std::string_view::npos;
       bytes.remove_prefix(end + 1)) {
    kept_ += bytes.substr(0, end);
    finish();
  }
  kept_ += bytes;
  if (kept_.size() <= limits::proxy_bytes_read_for_usage) return;
  kept_.erase(0, kept_.size() - limits::proxy_bytes_read_for_usage / 8);
  was_cut_ = true;
}

// Of a reply that was too long to keep, only `usage` is read. Quotes in a string are escaped, so what looks
// like that key is one.
void TokenCount::finish() {
  constexpr std::string_view data = "data:";
  constexpr std::string_view usage = "\"usage\":";
  const std::string_view text = kept_;
  if (std::exchange(was_cut_, false)) {
    if (const std::size_t at = text.rfind(usage); at != std::string_view::npos)
      read_json(text.substr(at + usage.size()), true);
  } else if (!is_stream_ || text.starts_with(data)) {
    read_json(text.substr(is_stream_ ? data.size() : 0), false);
  }
  kept_.clear();
}

void TokenCount::read_json(std::string_view text, bool is_usage) {
  Reader reader{*this, is_usage};
  nlohmann::json::sax_parse(text, &reader, nlohmann::json::input_format_t::json, false);
  if (!reader.stated_output) return;
  stated_output_ = reader.stated_output;
  pieces_ = text_bytes_ = 0;
}

}  // namespace fairfeed::proxy
