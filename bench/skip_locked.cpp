#include <fmt/core.h>

#include "harness.h"
#include "peers.h"
#include "store/postgres/driver.h"

namespace fairfeed::bench {

double skip_locked_rate(const std::string& url, std::int64_t jobs, SkipLocked how) {
  store::Database setup = store::postgres::connect(url);
  setup.execute(fmt::format(R"sql(
    CREATE TABLE public.plain (id bigint PRIMARY KEY, state integer NOT NULL, tenant text, payload text);
    INSERT INTO public.plain SELECT i, 0, 'u' || i % 1000, 'true' FROM generate_series(1, {}) AS i;
    CREATE INDEX ON public.plain (id) WHERE state = 0)sql",
                            jobs)
                    .c_str());
  setup.execute("VACUUM ANALYZE public.plain");

  const double seconds = seconds_of([&] {
    in_parallel(how.clients, [&](std::size_t /*client*/) {
      store::Database database = store::postgres::connect(url);
      store::Statement claim = database.prepare(fmt::format(R"sql(
        UPDATE public.plain SET state = 1 WHERE id = ANY (ARRAY(
          SELECT id FROM public.plain WHERE state = 0 ORDER BY id LIMIT {} FOR UPDATE SKIP LOCKED))
        RETURNING id, payload)sql",
                                                            how.batch));
      for (;;) {
        std::string ids;
        claim.with().each([&](const store::Statement& row) {
          ids += (ids.empty() ? "{" : ",") + std::to_string(row.integer(0));
        });
        if (ids.empty()) return;
        database("UPDATE public.plain SET state = 2 WHERE id = ANY ($1::bigint[])").run(ids + "}");
      }
    });
  });
  setup.execute("DROP TABLE public.plain");
  return static_cast<double>(jobs) / seconds;
}

}  // namespace fairfeed::bench
