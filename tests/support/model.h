// The rules of docs/policies.md, done slowly and plainly: lists are sorted afresh for every question.
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/usage.h"
#include "fairfeed/settings.h"

namespace fairfeed::model {

using Amounts = std::array<int, 2>;  // CPUs and GPUs

enum class Order : std::uint8_t { fifo, ordered_by, partitioned, fair_share, drf, least_started };

struct Pool {
  Amounts capacity{};
  Backfill backfill;
};

/// One node of a policy. Its keys are the letters a, b and c.
struct Plan {
  Order order = Order::fifo;
  std::vector<Plan> children;  ///< for each key
  std::array<int, 3> levels{};
  FairShareOptions sharing;
  std::optional<Pool> limit;
  std::optional<std::size_t> shared;
  int token_every = 0;  ///< seconds; 0 for no rate
  int tokens = 1;
};

struct Task {
  int id = 0;
  std::string keys;  ///< a letter for each depth
  Amounts demand{};
  int sort = 0;
  int priority = 0;
  int cost = 1;
  int estimate = 0;  ///< seconds
};

class Model {
 public:
  Model(const Plan& plan, const std::vector<Pool>& shared);

  /// False if it can never fit.
  bool put(const Task& task);
  void remove(int id);
  void reprioritize(int id, int priority);
  std::optional<int> next();
  void finish(int id);
  void advance(int seconds);

  void set_share(const std::string& path, double share);
  void set_limit(const std::string& path, Amounts capacity);
  void set_paused(const std::string& path, bool paused);
  void resize_shared(std::size_t pool, Amounts capacity);

  /// The paths of the nodes that are not forgotten, with the tasks waiting and running under each.
  [[nodiscard]] std::map<std::string, std::pair<std::size_t, std::size_t>> counts() const;

  /// Whether the pools that `id` is running in hold no more than their sizes.
  [[nodiscard]] bool is_within_limits(int id) const;

 private:
  struct Node;
  struct Job;
  using Jobs = std::vector<Job*>;
  using Line = std::tuple<const Node*, Amounts, int>;

  struct Gate : Pool {
    Node* owner = nullptr;
    std::optional<Line> overdue;
  };

  struct Job : Task {
    Node* leaf = nullptr;
    std::vector<Gate*> gates;  // from the inside out
    Line line;
    int age = 0;
    std::optional<int> started;
  };

  struct Node {
    const Plan* plan = nullptr;
    Node* parent = nullptr;
    std::string path;
    std::map<char, std::unique_ptr<Node>> children;
    std::optional<Gate> gate;
    bool ready = false;
    int turn = 0;
    int started = 0;
    core::Usage usage;
    std::int64_t carry = 0;
    bool lagging = false;
    core::Usage lagging_usage;
    core::Usage floor;
    core::Usage lagging_floor;
    core::Usage ceiling;
    std::set<const Node*> passed_over;  // by the latest pick
    core::RecentMean mean_cost;
    int full_at = 0;
    std::optional<int> emptied;  // the turn in which its bucket ran out
  };

  std::unique_ptr<Node> make(const Plan& plan, Node* parent, const std::string& path);
  Job& job(int id);
  [[nodiscard]] std::vector<Node*> all_nodes() const;
  [[nodiscard]] core::Share share_of(const Node& node) const;
  [[nodiscard]] Amounts used(const Gate& gate) const;
  [[nodiscard]] double dominant_share(const Node& node) const;
  [[nodiscard]] std::size_t count_under(const Node& node, bool running) const;
  [[nodiscard]] static int level_of(const Node& node);

  Jobs in_order(const Node& node);
  Jobs offers(Node& node);
  Jobs through(const Gate& gate, const Jobs& offered);
  Job* head(const Gate& gate, const Jobs& offered);
  Job* front_of(const Line& line);
  bool is_outranked(const Job& head, const Node* top);
  bool may_pass(const Gate& gate, const Job& passer, const Job& head);

  void start(Job& next, const std::map<Gate*, Job*>& heads);
  void count_passes(const Job& next, const std::map<Gate*, Job*>& heads);
  void leave_line(const Job& leaving);
  [[nodiscard]] std::vector<Node*> ready_children(const Node& node) const;
  static core::Cost cost_to(const Node& parent, const Task& task);
  core::Usage after_next_job(const Node& child);
  void charge(Node& child, core::Cost cost);
  void move_floor(const Node& charged, core::Cost cost);
  void join(Node& child);
  void refresh(Node* from);
  void refresh_at(const std::string& path);
  void refresh_drf_nodes(const std::string& under);
  bool forget_idle(Node& node);

  std::unique_ptr<Node> root_;
  std::vector<Gate> shared_;
  std::list<Job> jobs_;
  std::map<Line, std::int64_t> passed_;
  std::map<std::string, double> shares_;
  std::map<std::string, Amounts> limits_;
  std::set<std::string> paused_;
  int now_ = 0;
  int turns_ = 0;
};

}  // namespace fairfeed::model
