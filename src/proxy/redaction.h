// Hides a secret in a reply that passes in pieces. Some servers quote their caller's key in an error.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace fairfeed::proxy {

class Redaction {
 public:
  /// Appends `bytes` to `out`, with asterisks in place of `secret`, so the length stays the same. It holds
  /// back any bytes at the end that may be the secret's start.
  void pass(std::string_view bytes, std::string_view secret, std::string& out) {
    if (secret.empty()) {
      out += bytes;
      return;
    }
    held_ += bytes;
    for (std::size_t at = 0; (at = held_.find(secret, at)) != std::string::npos; at += secret.size())
      held_.replace(at, secret.size(), secret.size(), '*');
    std::size_t kept = std::min(held_.size(), secret.size() - 1);
    while (!held_.ends_with(secret.substr(0, kept))) --kept;
    out.append(held_, 0, held_.size() - kept);
    held_.erase(0, held_.size() - kept);
  }

  void finish(std::string& out) {
    out += held_;
    held_.clear();
  }

 private:
  std::string held_;
};

}  // namespace fairfeed::proxy
