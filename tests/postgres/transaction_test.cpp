// A transaction's actions, its undo and its two-part commit, on both databases.
#include "store/transaction.h"

#include "store/queue.h"
#include "store/settings.h"
#include "support/team.h"

namespace fairfeed::test {
namespace {

class Transactions : public OnEitherStore {
 protected:
  struct Cache : store::Transaction::Participant {
    using Participant::Participant;
    void forget() noexcept override { ++forgotten; }
    int forgotten = 0;
  };

  [[nodiscard]] store::Database open() const {
    return store::open_queue(in_a_folder() ? path().string() : queue_name);
  }

  void change(const std::string& name) {
    store::write_setting(transaction.begin(), name, "set");
    transaction.after_commit([this, name] { log += "+" + name; });
    transaction.on_rollback([this, name] { log += "-" + name; });
  }
  [[nodiscard]] bool is_stored(const std::string& name) const {
    store::Database other = open();
    return store::read_setting(other, name).has_value();
  }

  store::Database database = open();
  store::Transaction transaction{database};
  Cache cache{transaction};
  std::string log;
};
INSTANTIATE_TEST_SUITE_P(Contract, Transactions, both_stores);

TEST_P(Transactions, ASavepointTakesItsActionsWithIt) {
  change("a");
  transaction.begin_savepoint();
  change("b");
  change("c");
  transaction.roll_back_savepoint();
  EXPECT_EQ(log, "-c-b");
  transaction.commit();
  EXPECT_EQ(log, "-c-b+a");
  EXPECT_TRUE(is_stored("a"));
  EXPECT_FALSE(is_stored("b"));
  EXPECT_EQ(cache.forgotten, 0);
}

TEST_P(Transactions, ARollbackUndoesOnlyWhatWasNotCommitted) {
  change("a");
  transaction.commit();
  change("b");
  transaction.roll_back();
  transaction.commit();
  EXPECT_EQ(log, "+a-b");
  EXPECT_EQ(cache.forgotten, 1);
  EXPECT_FALSE(is_stored("b"));
}

TEST_P(Transactions, ACommitLandsWhileItsCallerDoesOtherWork) {
  change("a");
  transaction.begin_commit();
  EXPECT_TRUE(eventually([&] { return is_stored("a"); }));
  change("b");
  EXPECT_EQ(log, in_a_folder() ? "+a" : "");
  transaction.roll_back();
  EXPECT_EQ(log, "+a-b");
}

using TransactionsInPostgres = Transactions;
INSTANTIATE_TEST_SUITE_P(Only, TransactionsInPostgres, testing::Values(Store::postgres));

TEST_P(TransactionsInPostgres, WhatIsBuiltOnAFailedCommitFailsWithIt) {
  change("a");
  transaction.write("DELETE FROM claim WHERE job = $1").post_one(1);
  transaction.begin_commit();
  transaction.after_commit_in_flight([this](store::Transaction::Fate fate) {
    log += fate == store::Transaction::Fate::stored ? "yes" : "no";
  });
  change("b");
  EXPECT_THROW(database.integer("SELECT 1"), store::DatabaseError);
  EXPECT_THAT([&] { transaction.commit(); },
              testing::ThrowsMessage<store::DatabaseError>(testing::HasSubstr("another program")));
  transaction.roll_back();
  change("c");
  transaction.commit();
  EXPECT_EQ(log, "no-b-a+c");
  EXPECT_FALSE(is_stored("a") || is_stored("b"));
}

}  // namespace
}  // namespace fairfeed::test
