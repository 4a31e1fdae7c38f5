// Counts the tokens of a request to an OpenAI-style API, from its size and from its reply as that passes.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/settings.h"

namespace fairfeed::proxy {

/// Estimates the tokens in a request's body.
double estimated_input(std::size_t bytes);

class TokenCount {
 public:
  explicit TokenCount(std::size_t request_bytes) : estimated_input_(estimated_input(request_bytes)) {}

  /// Reads the next bytes of the reply, which is a stream of server-sent events if `is_stream`.
  void read(std::string_view bytes, bool is_stream);

  /// Call once the reply has ended.
  void finish();

  /// Returns whether the reply has stated its `usage`. Until then, the counts are estimates.
  [[nodiscard]] bool is_exact() const { return stated_input_ || stated_output_; }
  [[nodiscard]] double input() const { return stated_input_.value_or(estimated_input_); }
  [[nodiscard]] double output() const;
  [[nodiscard]] double weighted(const TokenWeights& weights) const {
    return weights.input * input() + weights.output * output();
  }

 private:
  class Reader;
  void read_json(std::string_view text, bool is_usage);

  double estimated_input_;
  std::optional<double> stated_input_;
  std::optional<double> stated_output_;
  std::size_t pieces_ = 0;  // of text that the model has written since it last stated its output
  std::size_t text_bytes_ = 0;
  std::string kept_;  // the unfinished line of a stream, or else the end of the reply
  bool is_stream_ = false;
  bool was_cut_ = false;
};

}  // namespace fairfeed::proxy
