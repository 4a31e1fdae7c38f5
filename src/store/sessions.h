// The dashboard's sign-in sessions. Each is a row of the table `setting`, named by the hash of its secret.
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
  bool is_link = false;  ///< this is a sign-in link, whose secret can only start a session
  WallTime until;
};

class Sessions {
 public:
  explicit Sessions(Transaction& transaction) : transaction_(transaction) {}

  /// Stores a session. It also deletes the expired sessions, and this caller's oldest if there are too many.
  void add(const std::string& hash, const Session& session, WallTime now);

  /// Returns the session with this hash, even if it has expired.
  [[nodiscard]] std::optional<Session> find(const std::string& hash) const;

  /// Deletes a session. Returns false if there was none.
  bool remove(const std::string& hash);
  void remove_those_of(const std::string& caller);

 private:
  Transaction& transaction_;
};

}  // namespace fairfeed::store
