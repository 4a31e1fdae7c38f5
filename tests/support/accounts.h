// A team whose members have accounts of their own, which takes root. They run the copy `./fairfeed`.
#pragma once

#include <unistd.h>

#include "support/team.h"

namespace fairfeed::test {

class Accounts : public Team {
 protected:
  void SetUp() override {
    if (::geteuid() != 0 || sh(as("daemon") + "true").code != 0)
      GTEST_SKIP() << "this needs root, and other accounts";
    ok("cp $(command -v fairfeed) . && chmod 755 . && mkdir -m 777 open");
  }

  static std::string as(const std::string& account) {
    return fmt::format("setpriv --reuid={0} --regid={0} --clear-groups ", account);
  }
};

}  // namespace fairfeed::test
