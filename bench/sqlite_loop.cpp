#include <vector>

#include "harness.h"
#include "os/folder.h"
#include "peers.h"
#include "store/sqlite/driver.h"

namespace fairfeed::bench {

double sqlite_loop_rate(std::int64_t jobs) {
  const os::Folder folder = os::Folder::temporary();
  store::Database database = store::sqlite::connect(folder.path() / "bare.db");
  database.execute(R"sql(
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA cache_size = -32768;
    CREATE TABLE job (id INTEGER PRIMARY KEY, state INTEGER NOT NULL, user TEXT, command TEXT);
    CREATE INDEX waiting ON job (id) WHERE state = 0;
  )sql");
  database
      .prepare(R"sql(
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
    INSERT INTO job SELECT i, 0, 'user' || (i % 10), 'true' FROM n)sql")
      .run(jobs);
  database.execute("PRAGMA wal_checkpoint(TRUNCATE)");

  store::Statement oldest =
      database.prepare("SELECT id, command FROM job WHERE state = 0 ORDER BY id LIMIT 1024");
  store::Statement mark = database.prepare("UPDATE job SET state = $1 WHERE id = $2");
  std::vector<std::int64_t> batch;
  const auto mark_batch = [&](int state) {
    store::ScopedTransaction transaction{database};
    for (const std::int64_t id : batch) mark.run(state, id);
    transaction.commit();
  };
  return static_cast<double>(jobs) / seconds_of([&] {
           do {
             batch.clear();
             for (oldest.with(); oldest.step();) batch.push_back(oldest.integer(0));
             mark_batch(1);
             mark_batch(2);
           } while (!batch.empty());
         });
}

}  // namespace fairfeed::bench
