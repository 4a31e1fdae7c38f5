#include "cli/queue/session.h"

#include <algorithm>
#include <array>

#include "cli/flag.h"
#include "cli/input.h"
#include "os/program.h"
#include "store/lock.h"
#include "text/utf8.h"

namespace fairfeed::cli {

Queue::Address address_of(const QueueFlags& flags) {
  Queue::Address address = client::resolved(flags.address);
  const bool lacks_a_token = !address.server.empty() && address.token.empty();
  const Word file =
      flags.token_file || !lacks_a_token ? flags.token_file : os::variable("FAIRFEED_TOKEN_FILE");
  if (file) {
    std::array<char, 1'024> bytes{};
    address.token = text::trimmed({bytes.data(), Input{*file, nullptr}.read(bytes)});
    if (address.token.empty()) refuse_flag("--token-file", *file, "this file is empty");
  }
  store::check_queue_name("--queue", address.queue);
  return address;
}

std::optional<std::string> machine_name(const QueueFlags& flags) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  if (flags.name && (flags.name->empty() || flags.name->size() > 64 || flags.name->starts_with('.') ||
                     !std::ranges::all_of(*flags.name, is_plain)))
    refuse_flag("--name", *flags.name,
                "write up to 64 letters, digits, dots, dashes and underscores, like gpu-box-2");
  return flags.name;
}

std::string queue_named(const QueueFlags& flags) {
  const char* named = std::getenv("FAIRFEED_QUEUE");  // NOLINT(concurrency-mt-unsafe): one thread
  std::string queue = flags.address.queue;
  if (queue.empty()) queue = named != nullptr && *named != '\0' ? named : client::own_queue().string();
  store::check_queue_name("--queue", queue);
  return queue;
}

client::Query filter_of(const QueueFlags& flags) {
  client::Query filter;
  for (const auto& [name, value] : {std::pair{"user", &flags.user},
                                    {"batch", &flags.batch},
                                    {"handler", &flags.handler},
                                    {"label", &flags.label}}) {
    if (*value) filter[name] = **value;
  }
  return filter;
}

}  // namespace fairfeed::cli
