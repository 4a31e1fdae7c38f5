#include "os/account.h"

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace fairfeed::os {
namespace {

constexpr gid_t no_group = 65'534;
using Strings = std::array<char, 16'384>;

}  // namespace

std::string name_of(uid_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  Strings strings{};
  ::getpwuid_r(uid, &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(uid);
}

std::optional<Account> find_account(const std::string& name) {
  passwd entry{};
  passwd* found = nullptr;
  Strings strings{};
  ::getpwnam_r(name.c_str(), &entry, strings.data(), strings.size(), &found);
  if (found == nullptr) {
    uid_t uid = 0;
    std::from_chars(name.data(), name.data() + name.size(), uid);
    if (uid == 0 || uid == static_cast<uid_t>(-1) || name_of(uid) != name) return std::nullopt;
    return Account{name, uid, no_group, {}, "/"};
  }

  Account account{name, entry.pw_uid, entry.pw_gid, {}, entry.pw_dir};
  int count = 64;
  do {
    account.groups.resize(static_cast<std::size_t>(count));
  } while (::getgrouplist(name.c_str(), account.gid, account.groups.data(), &count) < 0);
  account.groups.resize(static_cast<std::size_t>(count));
  return account;
}

}  // namespace fairfeed::os
