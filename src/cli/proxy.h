// `fairfeed proxy` and `fairfeed proxy add-key`.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fairfeed::cli {

struct ProxyFlags {
  using Word = std::optional<std::string>;

  Word listen;
  std::vector<std::string> upstreams;
  Word slots;
  Word policy;
  Word charge;
  Word input_weight;
  Word output_weight;
  std::vector<std::string> shares;
  Word keys;
  Word user_header;
  Word upstream_key_file;
  Word upstream_cacert;
  std::vector<std::string> bypass;
  Word max_waiting;
  Word max_wait;
  Word max_body;
  Word max_headers;
  Word client_timeout;
  Word upstream_timeout;
  Word access_log;
  Word tls_cert;
  Word tls_key;
  bool allow_plain = false;
};

struct KeyFlags {
  std::string name;
  std::string keys;
  std::optional<std::string> share;
  std::vector<std::string> labels;
};

void run_proxy(const ProxyFlags& flags);
void add_key(const KeyFlags& flags);

}  // namespace fairfeed::cli
