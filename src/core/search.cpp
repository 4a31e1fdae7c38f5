#include "core/search.h"

#include <algorithm>

// NOLINTBEGIN(misc-no-recursion): as deep as the policy, times its treaps
namespace fairfeed::core {
namespace {

// Returns whether a ready sibling has a higher level, or a job of a higher priority.
bool is_outranked(const Node& node) {
  const Node& parent = *node.parent;
  const bool has_levels = parent.order == Order::partitioned || parent.order == Order::fifo;
  return has_levels && parent.ready.first()->rank.high < node.rank.high;
}

// Returns whether both jobs draw on one rate limit below `top`. If the passing job took its last token, the
// head would stop being ready, and would lose the resources that were reserved for it.
bool share_a_bucket(const Node& passer, const Node& head, const Node* top) {
  for (const Node* node = &head; node != top && node->parent != nullptr; node = node->parent) {
    if (node->throttle && !node->throttle->buckets.empty() && passer.is_at_or_below(*node)) return true;
  }
  return false;
}

}  // namespace

Node* Search::first_through_pools() {
  const Screen screen{Screen::Test::shared_pools, nullptr, nullptr};
  return first_under(root_, &screen);
}

Node* Search::first_that_passes(Screen::Test test, Limit* limit, bool shared_pools) {
  if (!root_.is_open() || root_.waiting == 0) return nullptr;
  const Screen pools{Screen::Test::shared_pools, nullptr, nullptr};
  const Screen screen{test, limit, shared_pools ? &pools : nullptr};
  return first_under(root_, &screen);
}

Node* Search::next_line_for(const Room& room, bool shared_pools) {
  room_ = &room;
  return first_that_passes(Screen::Test::fits_taker, nullptr, shared_pools);
}

Node* Search::next_line_on(std::span<const Opening> openings, bool shared_pools) {
  openings_ = openings;
  return first_that_passes(Screen::Test::on_machine, nullptr, shared_pools);
}

Node* Search::next_line_within(Limit& machine, bool shared_pools) {
  return first_that_passes(Screen::Test::could_hold, &machine, shared_pools);
}

Node* Search::offer_within(Node& node, Limit* machine) {
  const Screen screen{Screen::Test::could_hold, machine, nullptr};
  return first_under(node, machine != nullptr ? &screen : nullptr);
}

void Search::plan(Limit& limit, const Node& head, bool is_overdue) {
  limit.plan(head, is_overdue, now_);
  replan_at = std::min(replan_at, limit.next_overrun());
}

Node* Search::head_of(Limit& limit) {
  if (limit.headed_in == epoch_) return limit.head;
  read(limit);
  if (limit.overdue != nullptr && stays_head(limit, *limit.overdue)) {
    limit.head = limit.overdue;
  } else if (limit.owner() != nullptr) {
    const Screen screen{Screen::Test::could_hold, &limit, nullptr};
    limit.head = first_in_order(*limit.owner(), &screen);
  } else {
    const Screen screen{Screen::Test::shared_pools, &limit, nullptr};
    limit.head = first_under(root_, &screen);
  }
  limit.headed_in = epoch_;
  return limit.head;
}

bool Search::has_room(Limit& limit, const Shape& shape) {
  read(limit);
  return limit.has_room_for(shape);
}

bool Search::lets_through(Limit& limit, const Node& line) {
  return lets_through(limit, shape_of(line), &line);
}

Node* Search::first_under(Node& node, const Screen* screen) {
  if (node.is_line) return node.waiting > 0 && admits(screen, shape_of(node), &node) ? &node : nullptr;
  if (!node.limit) return first_in_order(node, screen);
  const Screen inner{Screen::Test::through, node.limit.get(), screen};
  return first_in_order(node, &inner);
}

Node* Search::first_in_order(Node& node, const Screen* screen) {
  Node* first = node.ready.first();
  if (first == nullptr) return nullptr;
  const bool summarised = node.ready.is_summarised();
  if (first->is_line || !summarised || admits(screen, first->needs)) {
    if (Node* line = first_under(*first, screen)) return line;
  }
  return first_among(node.ready.root(), first, summarised, screen);
}

// Walks a ready set in order, and skips the subtrees in which no job can get through. When it passes many
// large jobs, most steps meet either a single shape that does not fit or the same needs as the step before,
// so `worth_a_look` answers those two cases without calling `admits`.
Node* Search::first_among(Node* child, const Node* tried, bool summarised, const Screen* screen) {
  const Limit* nearest = screen != nullptr && screen->test == Screen::Test::through ? screen->limit : nullptr;
  const Needs* admitted = nullptr;
  const auto worth_a_look = [&](const Needs& needs) {
    if (!summarised || (admitted != nullptr && needs == *admitted)) return true;
    if (nearest != nullptr && needs.shapes().size() == 1 && !needs.is_loose() &&
        !nearest->has_room_for(*needs.shapes()[0]))
      return false;
    if (!admits(screen, needs)) return false;
    admitted = &needs;
    return true;
  };
  while (child != nullptr && worth_a_look(child->subtree_needs)) {
    auto* left = static_cast<Node*>(child->left);
    if (left != nullptr && worth_a_look(left->subtree_needs)) {
      if (Node* line = first_among(left, tried, summarised, screen)) return line;
    }
    if (child != tried && worth_a_look(child->needs)) {
      if (Node* line = first_under(*child, screen)) return line;
    }
    child = static_cast<Node*>(child->right);
  }
  return nullptr;
}

bool Search::admits(const Screen* screen, const Needs& needs) {
  if (!needs.is_loose()) {
    for (const Shape* shape : needs.shapes()) {  // NOLINT(readability-use-anyofallof): that unrolls
      if (admits(screen, *shape, nullptr)) return true;
    }
    return false;
  }

  // `admits` can start a nested search for a head, so each level of nesting has its own scratch shape.
  if (corners_in_use_ == corners_.size()) corners_.emplace_back();
  Shape& corner = corners_[corners_in_use_];
  const bool knows_pools = needs.corner(corner);
  ++corners_in_use_;
  bool admitted = true;
  for (; screen != nullptr && admitted; screen = screen->outer) {
    const Screen alone{screen->test, screen->limit, nullptr};
    if (knows_pools || screen->test != Screen::Test::shared_pools) admitted = admits(&alone, corner, nullptr);
  }
  --corners_in_use_;
  return admitted;
}

// If `line` is null, returns whether any job that needs at least `shape` might be admitted.
bool Search::admits(const Screen* screen, const Shape& shape, const Node* line) {
  for (; screen != nullptr; screen = screen->outer) {
    switch (screen->test) {
      case Screen::Test::through:
        if (!lets_through(*screen->limit, shape, line)) return false;
        break;
      case Screen::Test::fits_taker:
        if (std::ranges::any_of(*room_, [&](const auto& has) { return shape[has.first] > has.second; }))
          return false;
        break;
      case Screen::Test::on_machine:
        if (std::ranges::none_of(openings_, [&](const Opening& opening) { return opening.admits(shape); }))
          return false;
        break;
      case Screen::Test::could_hold:
        if (!screen->limit->could_hold(shape)) return false;
        break;
      case Screen::Test::shared_pools: return shared_pools_admit(screen->limit, shape, line);
    }
  }
  return true;
}

bool Search::shared_pools_admit(Limit* heading, const Shape& shape, const Node* line) {
  if (heading == nullptr && shape.refused_in == pick) return false;
  if (heading != nullptr && std::ranges::find(shape.pools, heading) == shape.pools.end()) return false;
  for (Limit* pool : shape.pools) {
    if (pool == heading) return heading->could_hold(shape);
    if (!lets_through(*pool, shape, line)) return false;
  }
  return true;
}

bool Search::lets_through(Limit& limit, const Shape& shape, const Node* line) {
  if (!has_room(limit, shape)) return false;
  const Node* head = head_of(limit);
  if (head == nullptr) return false;
  const Shape& head_shape = shape_of(*head);
  if (line != nullptr ? line == head : shape.is_within(head_shape) && limit.has_room_for(head_shape))
    return true;

  const bool overdue = limit.backfill().mode == Backfill::Mode::bounded &&
                       (head == limit.overdue || head->passed >= limit.backfill().max_bypass);
  if (overdue && line != nullptr && share_a_bucket(*line, *head, limit.owner())) return false;
  if (std::exchange(limit.planned_in, epoch_) != epoch_) plan(limit, *head, overdue);
  return limit.lets_pass(shape);
}

// An overdue job stays the head unless one of a higher level or priority is ready, or a lower gate blocks it.
bool Search::stays_head(Limit& limit, Node& line) {
  for (Node* node = &line; node != limit.owner(); node = node->parent) {
    if (node->limit && !lets_through(*node->limit, line)) return false;
    if (node->parent != nullptr && (!node->is_ready() || is_outranked(*node))) return false;
  }
  return limit.owner() != nullptr ? limit.could_hold(shape_of(line))
                                  : shared_pools_admit(&limit, shape_of(line), &line);
}

void Search::read(Limit& limit) const {
  if (limit.pool() != nullptr && std::exchange(limit.read_in, epoch_) != epoch_) limit.read_pool();
}

}  // namespace fairfeed::core
// NOLINTEND(misc-no-recursion)
