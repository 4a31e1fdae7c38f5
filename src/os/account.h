// Unix accounts.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace fairfeed::os {

struct Account {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home;
};

/// Returns the account's name, or its number as text if it has no name.
std::string name_of(uid_t uid);

/// Finds an account by name, or by number if that uid has no name. Such a uid gets the group of `nobody`.
std::optional<Account> find_account(const std::string& name);

}  // namespace fairfeed::os
