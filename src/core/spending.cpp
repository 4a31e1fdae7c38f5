// How the Tree counts jobs against budgets, and closes the limits of the nodes whose budgets are spent.
#include "core/amount.h"
#include "core/tree.h"

namespace fairfeed::core {

// A node with a budget has a limit on the same resource, which says what each job below it holds.
double Tree::demand_under(const Node& node, const Budget& budget, const Node& line) const {
  for (const Limit::Stock& stock : node.limit->stocks()) {
    if (nodes_.shapes().name_of(stock.id) == budget.resource) return from_amount(shape_of(line)[stock.id]);
  }
  return 0;
}

void Tree::count_in_budgets(const Node& line, double sign, Time since) {
  for (const Node* node = line.parent; node != nullptr; node = node->parent) {
    for (const Budget& budget : node->rule->budgets) {
      if (const double demand = demand_under(*node, budget, line); demand > 0)
        budgets_.hold(path_of(*node), budget, sign * demand, since, now_);
    }
  }
}

void Tree::apply_budgets() {
  for (const auto& [path, resource, is_spent] : budgets_.advance(now_)) {
    std::vector<std::string>& closed = nodes_.overrides().at(path).out_of_budget;
    std::erase(closed, resource);
    if (is_spent) closed.push_back(resource);
    nodes_.overrides().prune(path);
    resize_limits(path);
  }
}

void Tree::restore_spending(Spent spent, const Budget& budget) {
  budgets_.restore(std::move(spent), budget, now_);
}

}  // namespace fairfeed::core
