// A team whose queue is in PostgreSQL, and their application's connections to it.
#pragma once

#include "store/postgres/driver.h"
#include "support/team.h"

namespace fairfeed::test {

class Application : public Team {
 protected:
  [[nodiscard]] store::Database connect(const std::string& role = "team") const {
    return store::postgres::connect(postgres.url(role));
  }

  static int submit(store::Database& database, const std::string& arguments = "'p'") {
    return static_cast<int>(database.integer("SELECT fairfeed.submit(" + arguments + ")"));
  }

  /// Empty if there is none.
  static std::string error_of(store::Database& database, const std::string& script) {
    try {
      database.execute(script.c_str());
      return "";
    } catch (const store::DatabaseError& error) {
      return error.what();
    }
  }

  Postgres& postgres = use_postgres();
};

}  // namespace fairfeed::test
