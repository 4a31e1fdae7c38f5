// The command line of `fairfeed proxy`.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/add_repeated.h"
#include "cli/help/from_app.h"
#include "cli/proxy.h"

namespace fairfeed::cli {

class ProxyCommands {
 public:
  explicit ProxyCommands(CLI::App& app)
      : proxy_(*app.add_subcommand("proxy",
                                   "Share a model server, or any HTTP service, fairly among its users")),
        add_key_(*proxy_.add_subcommand("add-key", "Add a user's API key to a file, and print it")) {
    const auto word = [&](const char* name, const char* type, ProxyFlags::Word& value, const char* help) {
      return proxy_.add_option(name, value, help)->type_name(type);
    };
    word("--listen", "HOST:PORT", flags_.listen, "Where clients reach the proxy");
    add_repeated(proxy_, "--upstream", "URL", flags_.upstreams,
                 "The service; repeat for several that share the load");
    word("--slots", "N", flags_.slots, "Requests to let through at once, to all the upstreams together");
    word("--policy", "POLICY", flags_.policy,
         "A policy file or a built-in policy (default: users share equally)");
    word("--charge", "WHAT", flags_.charge, "What users share: time (default), tokens or requests");
    word("--input-weight", "N", flags_.input_weight, "What a token of input counts as (default: 1)");
    word("--output-weight", "N", flags_.output_weight, "What a token of output counts as (default: 2)");
    add_repeated(proxy_, "--share", "USER=N", flags_.shares,
                 "A user's weight (default: 1); repeat for each user");
    CLI::Option* keys = word("--keys", "FILE", flags_.keys, "Let in only the API keys in this file");
    word("--user-header", "NAME", flags_.user_header,
         "Take the user from this header, which a trusted front sets")
        ->excludes(keys);
    word("--upstream-key-file", "FILE", flags_.upstream_key_file,
         "The upstreams' own key (default: $FAIRFEED_UPSTREAM_KEY)");
    word("--upstream-cacert", "FILE", flags_.upstream_cacert,
         "The certificate to trust for https upstreams, in PEM");
    add_repeated(proxy_, "--bypass", "PATH", flags_.bypass,
                 "A path that skips the queue, like /health; it may end in *");
    word("--max-waiting", "N", flags_.max_waiting, "Most requests in the queue (default: 10,000)");
    word("--max-wait", "DURATION", flags_.max_wait, "Longest wait in the queue (default: 10m)");
    word("--max-body", "SIZE", flags_.max_body, "Largest body of a request (default: 100M)");
    word("--max-headers", "SIZE", flags_.max_headers,
         "Room for the headers of a request and its reply (default: 14K)");
    word("--client-timeout", "DURATION", flags_.client_timeout,
         "How long a client may be idle or slow (default: 1m)");
    word("--upstream-timeout", "DURATION", flags_.upstream_timeout,
         "How long an upstream may be silent (default: 10m)");
    word("--access-log", "FILE", flags_.access_log,
         "Add a line for each request, which simulate can read; - for standard output");
    CLI::Option* certificate =
        word("--tls-cert", "FILE", flags_.tls_cert, "A certificate for --listen, in PEM");
    certificate->needs(word("--tls-key", "FILE", flags_.tls_key, "Its key")->needs(certificate));
    proxy_.add_flag("--allow-plain", flags_.allow_plain, "Listen beyond this machine with no TLS");
    help::add_log_format(proxy_);
    proxy_.footer(
        "  fairfeed proxy --listen 127.0.0.1:8080 --upstream http://127.0.0.1:8000 --slots 8 --charge "
        "tokens");

    add_key_.add_option("NAME", key_flags_.name, "Whose key it is")->required()->type_name("");
    add_key_.add_option("--keys", key_flags_.keys, "The file, which is made if need be")
        ->required()
        ->type_name("FILE");
    add_key_.add_option("--share", key_flags_.share, "The user's weight (default: 1)")->type_name("N");
    add_repeated(add_key_, "--label", "NAME=VALUE", key_flags_.labels,
                 "A label for the policy, like team=physics");
  }

  /// Runs the command, if the command line named one of these.
  void run() const {
    if (add_key_) return add_key(key_flags_);
    if (proxy_) run_proxy(flags_);
  }

 private:
  CLI::App& proxy_;
  CLI::App& add_key_;
  ProxyFlags flags_;
  KeyFlags key_flags_;
};

}  // namespace fairfeed::cli
