#include "cli/policy_check.h"

#include <unistd.h>

#include "cli/policy_options.h"
#include "os/descriptor.h"
#include "policy/draw.h"

namespace fairfeed::cli {

void check_policy(const std::string& name) { os::write_all(STDOUT_FILENO, policy::draw(load_policy(name))); }

}  // namespace fairfeed::cli
