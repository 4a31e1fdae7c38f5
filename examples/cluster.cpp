// Teams share 64 CPUs and 4 GPUs 3:1 by run time. A team's users share equally, with at most 16 CPUs each.
#include <fairfeed/scheduler.h>

#include <iostream>
#include <string>
#include <vector>

using namespace fairfeed;

struct Job {
  std::string team;
  std::string user;
  Resources needs;
};

int main() {
  const auto user = resource_managed(fifo(), Pool{{"cpus", 16}});
  const auto teams = fair_share(&Job::team, {.shares = {{"physics", 3}}, .charge = Charge::runtime},
                                fair_share(&Job::user, user));
  Scheduler<Job> jobs{resource_managed(teams, Pool{{"cpus", 64}, {"gpus", 4}}, &Job::needs)};

  jobs.put(std::vector<Job>(9, {"physics", "ann", {{"cpus", 2}, {"gpus", 1}}}));
  jobs.put(std::vector<Job>(9, {"biology", "bob", {{"cpus", 8}}}));
  std::vector<Lease<Job>> running;
  while (auto lease = jobs.next()) running.push_back(std::move(*lease));

  for (const NodeState& node : jobs.snapshot()) {
    if (node.path.size() < 2) continue;
    std::cout << node.path.back() << " holds " << to_string(node.held) << "; " << node.waiting << " wait\n";
  }
}
