#include "queue/options.h"

#include <unistd.h>

#include <random>

#include "os/account.h"
#include "store/queue.h"

namespace fairfeed::queue {

Options options_for(const std::string& queue) {
  std::random_device random;
  return {.folder = store::is_url(queue) ? std::filesystem::path{} : std::filesystem::absolute(queue),
          .owner = os::name_of(::geteuid()),
          .runs_others = ::geteuid() == 0,
          .first_token = std::uint64_t{random()} << 31U ^ random()};
}

}  // namespace fairfeed::queue
