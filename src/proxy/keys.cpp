#include "proxy/keys.h"

#include <sodium.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/limits.h"
#include "core/units.h"
#include "document/document.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/utf8.h"

namespace fairfeed::proxy {
namespace {

using document::Document;

constexpr std::size_t hash_digits = std::size_t{2} * crypto_hash_sha256_BYTES;

const toml::node& required(const Document& document, const toml::table& entry, std::string_view key) {
  if (!entry.contains(key))
    document.refuse(entry, fmt::format("this key has no \"{}\"", key),
                    "`fairfeed proxy add-key` writes a whole entry");
  return *entry.get(key);
}

KeyHolder read_holder(const Document& document, const toml::table& entry) {
  const toml::node& name = required(document, entry, "name");
  KeyHolder holder{document.string(name, "ann")};
  if (holder.name.empty() || holder.name.size() > limits::proxy_user_name_bytes)
    document.refuse(name, "this name is impossible",
                    fmt::format("write one of 1 to {} bytes", limits::proxy_user_name_bytes));
  if (const toml::node* share = entry.get("share")) {
    constexpr std::string_view advice = "write a number from 0.000001 to 1000000000";
    holder.share = document.number(
        *share, [](auto& text) { return text::parse_number(text); }, advice);
    if (!core::is_share(holder.share.value())) document.refuse(*share, "this share is impossible", advice);
  }
  if (const toml::node* labels = entry.get("labels")) {
    for (const auto& [label, value] : document.table(*labels, R"({ team = "physics" })")) {
      const std::string folded = text::folded(label.str());
      if (std::ranges::count(labels_of_requests, folded) > 0)
        document.refuse(label, "the proxy gives each request this label itself", "choose another name");
      if (folded == "priority") {
        const double priority = document.number(
            value, [](auto& text) { return text::parse_number(text); }, "write a whole number");
        if (priority != std::round(priority) || std::abs(priority) > limits::max_level)
          document.refuse(value, "this priority is impossible", "write a whole number of at most a billion");
        holder.priority = std::llround(priority);
      }
      holder.labels[folded] =
          value.is_number() ? fmt::to_string(value.value_or(0.0)) : document.string(value, "physics");
    }
  }
  return holder;
}

std::string in_toml(std::string_view text) {
  std::ostringstream written;
  written << toml::toml_formatter{toml::value<std::string>{text}, toml::format_flags::allow_unicode_strings};
  return written.str();
}

}  // namespace

std::string hash_of_key(std::string_view key) {
  std::array<unsigned char, crypto_hash_sha256_BYTES> hash{};
  crypto_hash_sha256(hash.data(), reinterpret_cast<const unsigned char*>(key.data()), key.size());
  return fmt::format("{:02x}", fmt::join(hash, ""));
}

Keys read_keys(const std::string& name, std::string_view text) {
  const Document document{name, text};
  document.allow_only(document.top(), {"key"});
  const toml::node* entries = document.top().get("key");
  if (entries == nullptr) return {};
  if (!entries->is_array_of_tables())
    document.refuse(*entries, "this is not a list of keys", "start each with [[key]]");

  Keys keys;
  std::map<std::string, double> shares;
  for (const toml::node& node : *entries->as_array()) {
    const toml::table& entry = *node.as_table();
    document.allow_only(entry, {"name", "sha256", "share", "labels"});
    const auto holder = std::make_shared<const KeyHolder>(read_holder(document, entry));
    if (holder->share &&
        shares.try_emplace(holder->name, holder->share.value()).first->second != holder->share)
      document.refuse(*entry.get("share"), "another key of this name has a different share",
                      "give them the same");

    // The message never quotes the value, which may be a key that was pasted by mistake.
    const toml::node& written = required(document, entry, "sha256");
    const std::string hash = text::folded(text::trimmed(written.value_or(std::string_view{})));
    if (hash.size() != hash_digits || hash.find_first_not_of("0123456789abcdef") != std::string::npos)
      throw text::InputError(fmt::format(
          "{}:{}: sha256 is not a hash of 64 digits; write what `printf %s KEY | sha256sum` prints",
          text::printable(name), written.source().begin.line));
    if (!keys.emplace(hash, holder).second)
      document.refuse(written, "this key is in the file twice", "remove one");
  }
  return keys;
}

std::string entry_for(const KeyHolder& holder, std::string_view key) {
  std::string entry =
      fmt::format("\n[[key]]\nname = {}\nsha256 = \"{}\"\n", in_toml(holder.name), hash_of_key(key));
  if (holder.share) entry += fmt::format("share = {}\n", holder.share.value());
  for (const auto& [label, value] : holder.labels)
    entry += fmt::format("labels.{} = {}\n", in_toml(label), in_toml(value));
  return entry;
}

}  // namespace fairfeed::proxy
