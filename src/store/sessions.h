// Who is signed in to the dashboard. Each is a row of the settings, named by the hash of its secret.
#pragma once

#include <optional>
#include <string>

#include "store/record.h"
#include "store/tokens.h"
#include "store/transaction.h"

namespace fairfeed::store {

struct Session {
  std::string caller;  ///< the id of the account or token that it stands for
  std::string name;
  Role role = Role::user;
  bool any_user = false;
  bool is_link = false;  ///< its secret is only good for beginning a session
  WallTime until;
};

class Sessions {
 public:
  explicit Sessions(Transaction& transaction) : transaction_(transaction) {}

  /// It removes those that have run out by `now`, and the oldest of a caller who has too many.
  void add(const std::string& hash, const Session& session, WallTime now);

  /// It may have run out.
  [[nodiscard]] std::optional<Session> find(const std::string& hash) const;

  /// False if there was none.
  bool remove(const std::string& hash);
  void remove_those_of(const std::string& caller);

 private:
  Transaction& transaction_;
};

}  // namespace fairfeed::store
