#include "cli/proxy.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/flag.h"
#include "cli/listening.h"
#include "cli/policy_options.h"
#include "core/limits.h"
#include "os/service_manager.h"
#include "policy/classifier.h"
#include "policy/read.h"
#include "proxy/proxy.h"
#include "store/tokens.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/say.h"
#include "text/utf8.h"

namespace fairfeed::cli {
namespace {

// With no burst, a newcomer goes next, but one that floods cannot hold up the others.
constexpr std::string_view usual_proxy_policy = R"([node.users]
order = "fair_share"
by = "user"
charge = "runtime"
burst = 0
)";

bool is_visible_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c < 0x7f; });
}

double number_flag(std::string_view flag, const std::string& value, double least, double most,
                   bool is_a_size = false) {
  try {
    const double number = is_a_size ? text::parse_size(value) : text::parse_number(value);
    if (number >= least && number <= most) return number;
  } catch (const std::invalid_argument& error) {
    refuse_flag(flag, value,
                fmt::format("this {}{}", error.what(), is_a_size ? "; write a size like 32K or 10M" : ""));
  }
  refuse_flag(flag, value, fmt::format("this is not from {:g} to {:g}", least, most));
}

void warn(const std::string& message) {
  text::say_lines("fairfeed: warning: " + message, text::Severity::warning);
}

std::string upstream_of(std::string url) {
  if (url.find('@') != std::string::npos)
    throw text::InputError(
        "fairfeed: --upstream must have no user or password in it; give the key with --upstream-key-file");
  if (server::origin_of(url).empty() || !is_visible_ascii(url))
    refuse_flag("--upstream", url, "write a URL like http://127.0.0.1:8000");
  while (url.ends_with('/')) url.pop_back();
  if (url.ends_with("/v1")) {
    warn("each request's path is added to " + url + ", so a client's base URL must not end in /v1 too");
  }
  return url;
}

std::string upstream_key_of(const ProxyFlags& flags) {
  const char* variable = std::getenv("FAIRFEED_UPSTREAM_KEY");  // NOLINT(concurrency-mt-unsafe): one thread
  const std::string given = flags.upstream_key_file ? load_text(*flags.upstream_key_file).text
                                                    : (variable != nullptr ? variable : "");
  const std::string_view key = text::trimmed(given);
  if (!is_visible_ascii(key) || (key.empty() && flags.upstream_key_file))
    throw text::InputError(
        "fairfeed: the upstream's key, in --upstream-key-file or FAIRFEED_UPSTREAM_KEY, must be one word in "
        "plain ASCII");
  return std::string{key};
}

std::string charge_of(const std::string& flag) {
  const std::string what = text::folded(flag);
  if (what == "time" || what == "runtime") return "runtime";
  if (what == "requests" || what == "jobs") return "jobs";
  if (what != proxy::tokens_label) refuse_flag("--charge", flag, "write time, tokens or requests");
  return proxy::tokens_label;
}

// A label that no request has would put all users under one key, or fail each request, with no word of why.
void check_labels(const proxy::Rules& rules) {
  std::set<std::string> known{"user", "method", "path", proxy::tokens_label};
  for (const auto& [hash, holder] : rules.keys.value_or(proxy::Keys{})) {
    for (const auto& [label, value] : holder->labels) known.insert(label);
  }
  for (const std::string& column : rules.policy.columns()) {
    if (known.contains(column) || rules.policy.demand.contains(column)) continue;
    warn(
        fmt::format("the policy reads {}, which is neither a label of any key "
                    "nor user, method, path or tokens",
                    text::quote(column)));
  }
}

proxy::Rules read_rules(const ProxyFlags& flags) {
  proxy::Rules rules{flags.policy ? load_policy(*flags.policy)
                                  : policy::read_policy("the usual policy", usual_proxy_policy)};
  policy::Spec& spec = rules.policy;
  if (!spec.demand.contains("slots")) spec.demand.set("slots", 1);
  if (flags.charge) {
    const std::string charge = charge_of(*flags.charge);
    for (auto& [name, node] : spec.nodes) {
      if (node.order == policy::Order::fair_share) node.set_charge(charge);
      if (!node.rate_label.empty() && charge == proxy::tokens_label && node.rate_label != charge)
        refuse_flag(
            "--charge", *flags.charge,
            "a request has one cost, and a rate of the policy counts " + text::quote(node.rate_label));
    }
    rules.counts_tokens = charge == proxy::tokens_label;
  }
  rules.counts_tokens = rules.counts_tokens || spec.cost_label() == proxy::tokens_label;
  if (flags.keys) {
    const PolicyText file = load_text(*flags.keys);
    for (const auto& [hash, holder] : rules.keys.emplace(proxy::read_keys(file.name, file.text))) {
      if (holder->share) spec.set_share(holder->name, holder->share.value());
    }
  }
  spec = PolicyOptions{std::move(spec), {.shares = flags.shares}}.spec;
  check_labels(rules);
  if (rules.keys && rules.keys->empty()) warn("the file of keys has none, so every request will be refused");
  if (!rules.counts_tokens && (flags.input_weight || flags.output_weight))
    warn("tokens are not counted, so their weights do nothing; add --charge tokens");
  return rules;
}

proxy::Settings settings_of(const ProxyFlags& flags) {
  proxy::Settings settings{.read_rules = [&flags] { return read_rules(flags); }};
  if (flags.keys == "-" || flags.policy == "-")
    throw text::InputError("fairfeed: the proxy reads its policy and keys again, so they must be files");
  if (flags.keys) settings.rule_files.emplace_back(*flags.keys);
  if (flags.policy) settings.rule_files.emplace_back(*flags.policy);
  for (const std::string& url : flags.upstreams) settings.upstreams.push_back(upstream_of(url));
  settings.upstream_key = upstream_key_of(flags);
  settings.upstream_cacert = flags.upstream_cacert.value_or("");
  if (flags.upstream_cacert && load_text(*flags.upstream_cacert).text.find("-----BEGIN") == std::string::npos)
    refuse_flag("--upstream-cacert", *flags.upstream_cacert, "this file has no certificate in PEM");
  settings.user_header = flags.user_header.value_or("");
  if (flags.user_header && (settings.user_header.empty() || !is_visible_ascii(settings.user_header) ||
                            settings.user_header.ends_with(':')))
    refuse_flag("--user-header", settings.user_header, "write the name of a header, like X-User");
  settings.bypass = flags.bypass;
  for (const std::string& path : flags.bypass) {
    if (!path.starts_with('/') || path.find('*') < path.size() - 1)
      refuse_flag("--bypass", path, "write a path like /health, or /v1/models* for all that start so");
  }
  settings.access_log = flags.access_log.value_or("");
  if (flags.input_weight) settings.weights.input = number_flag("--input-weight", *flags.input_weight, 0, 1e3);
  if (flags.output_weight)
    settings.weights.output = number_flag("--output-weight", *flags.output_weight, 0, 1e3);

  settings.slots = static_cast<std::size_t>(whole_flag("--slots", flags.slots.value_or(""), 1, 100'000));
  if (flags.max_waiting)
    settings.max_waiting =
        static_cast<std::size_t>(whole_flag("--max-waiting", *flags.max_waiting, 1, 1'000'000));
  if (flags.max_body)
    settings.max_body = static_cast<std::size_t>(number_flag("--max-body", *flags.max_body, 0, 1e12, true));
  if (flags.max_headers)
    settings.max_headers =
        static_cast<std::size_t>(number_flag("--max-headers", *flags.max_headers, 4'096, 1 << 20, true));
  for (const auto& [name, given, time] :
       {std::tuple{"--max-wait", &flags.max_wait, &settings.max_wait},
        {"--client-timeout", &flags.client_timeout, &settings.client_timeout},
        {"--upstream-timeout", &flags.upstream_timeout, &settings.upstream_timeout}}) {
    if (*given) *time = duration_flag(name, given->value());
    if (*time < std::chrono::milliseconds{10}) refuse_flag(name, given->value_or(""), "this is under 10ms");
  }
  return settings;
}

}  // namespace

void run_proxy(const ProxyFlags& flags) {
  if (!flags.listen || flags.upstreams.empty() || !flags.slots)
    throw text::InputError(
        "fairfeed: proxy needs --listen HOST:PORT, --upstream URL and --slots N; see fairfeed proxy --help");
  os::Signals signals{{SIGHUP, SIGINT, SIGTERM}};
  const os::ServiceManager manager;
  const proxy::Settings settings = settings_of(flags);
  const std::optional<server::Tls> tls = tls_from(flags.tls_cert, flags.tls_key);
  server::Port port = listen_at(*flags.listen, tls || flags.allow_plain);
  if (port.site.reach != server::Site::Reach::loopback && !flags.keys) {
    warn(
        "with no --keys, anyone who can reach this port can use the upstream, under any "
        "name");
  }
  const std::string url = (tls ? "https://" : "http://") + port.address;
  proxy::serve(settings, std::move(port), tls, signals, [&] {
    text::say(fmt::format("fairfeed: proxying {} to {}, with {}", url, fmt::join(settings.upstreams, " and "),
                          text::format_count(static_cast<std::int64_t>(settings.slots), "slot")));
    manager.tell("READY=1");
  });
}

// The entry is checked together with the file, and then added in one write, so a running proxy never sees
// half.
void add_key(const KeyFlags& flags) {
  proxy::KeyHolder holder{flags.name};
  if (flags.share) holder.share = number_flag("--share", *flags.share, limits::min_share, limits::max_share);
  for (const std::string& label : flags.labels) {
    const std::size_t sign = label.find('=');
    if (sign == 0 || sign == std::string::npos || !text::is_utf8(label))
      refuse_flag("--label", label, "write NAME=VALUE, like team=physics");
    holder.labels[text::folded(label.substr(0, sign))] = label.substr(sign + 1);
  }
  if (!text::is_utf8(flags.name)) refuse_flag("NAME", flags.name, "this is not UTF-8");
  const std::string key = store::make_token();
  const std::string entry = proxy::entry_for(holder, key);
  const std::string before = std::filesystem::exists(flags.keys) ? load_text(flags.keys).text : "";
  proxy::read_keys(flags.keys, before);
  proxy::read_keys("the new entry", entry);
  proxy::read_keys(flags.keys + " with the new entry", before + entry);

  const os::Descriptor file = os::open_file(flags.keys, O_RDWR | O_CREAT | O_APPEND);
  std::array<char, 64> start{};
  const auto size =
      static_cast<std::size_t>(std::max<ssize_t>(::pread(file.get(), start.data(), start.size(), 0), 0));
  if (std::string_view{start.data(), size}.find('\0') != std::string_view::npos)
    refuse_flag("--keys", flags.keys, "this file is in UTF-16; save it as UTF-8 first");
  os::write_all(file.get(), entry);
  if (::fsync(file.get()) != 0) os::throw_errno("cannot write " + flags.keys);
  os::write_all(STDOUT_FILENO, key + "\n");
}

}  // namespace fairfeed::cli
