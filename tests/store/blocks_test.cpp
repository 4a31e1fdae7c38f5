// SQLite runs the hottest operations in blocks of rows. Any number of rows gives what single rows would.
#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "store/operations.h"
#include "support/queue.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t block = Operation::block_rows;

class Blocks : public testing::TestWithParam<std::size_t> {
 protected:
  // Stores an attempt for each of the jobs. Its reason is a temporary string that names the job.
  void store_attempts(const std::vector<std::int64_t>& jobs) {
    queue.database(op::insert_attempt).post_each(jobs.size(), [&](std::size_t index) {
      return std::tuple{jobs[index], 1, 1, 0, 0, 5, 6, 11, "the reason of job " + std::to_string(jobs[index]),
                        2,           3};
    });
  }

  static std::vector<std::int64_t> shuffled_ids(std::size_t count) {
    std::vector<std::int64_t> ids(count);
    std::iota(ids.begin(), ids.end(), 1);
    std::ranges::shuffle(ids,
                         std::minstd_rand{7});  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
    return ids;
  }

  test::Queue queue;
};

TEST_P(Blocks, EachRowOfAQueryComesWithItsIndexAndAMissingOneIsSkipped) {
  std::vector<test::Jobs> jobs;
  for (std::size_t id = 1; id < GetParam(); ++id) jobs.push_back({"ann", 1, "echo " + std::to_string(id)});
  queue.submit(jobs);
  const std::vector<std::int64_t> ids = shuffled_ids(GetParam());
  std::vector<std::string> expected;
  expected.reserve(ids.size());
  for (const std::int64_t id : ids)
    expected.push_back(std::cmp_less(id, GetParam()) ? "echo " + std::to_string(id) : "");

  std::vector<std::string> read(ids.size());
  queue.database(op::read_work)
      .each_of(
          ids.size(), [&](std::size_t index) { return std::tie(ids[index]); },
          [&](std::size_t index, const Statement& row) { read.at(index) += row.text(2); });
  EXPECT_EQ(read, expected);
}

TEST_P(Blocks, EveryRowIsWrittenEvenAfterABlockHasFailed) {
  EXPECT_ANY_THROW(store_attempts(std::vector<std::int64_t>(block, 1)));
  queue.database("DELETE FROM attempt").post();

  store_attempts(shuffled_ids(GetParam()));
  EXPECT_EQ(queue.database.integer("SELECT count(*) FROM attempt WHERE reason = 'the reason of job ' || job"),
            GetParam());
}

INSTANTIATE_TEST_SUITE_P(Rows, Blocks, testing::Values(1, block - 1, block, block + 1, 3 * block + 5));

}  // namespace
}  // namespace fairfeed::store
