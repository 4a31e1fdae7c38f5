// An in-memory copy of the stored settings that a queue's admins control: policy, shares, pauses and limits.
#pragma once

#include <memory>

#include "queue/options.h"
#include "queue/resource_names.h"
#include "queue/rules.h"
#include "queue/workers.h"
#include "store/settings.h"
#include "store/tables.h"

namespace fairfeed::queue {

/// When a transaction is rolled back, its changes to this copy are undone too.
class Configuration {
 public:
  Configuration(store::Tables& tables, const Options& options) : tables_(tables), options_(options) {
    read();
  }

  /// Reloads the settings from the database. This is when a policy stored by `apply` takes effect.
  void read();
  /// Returns whether the tables are set up for the current policy. Until then no job can be given a stream.
  [[nodiscard]] bool is_installed() const {
    return tables_.streams.grouping() != store::Streams::no_grouping;
  }
  /// Sets up the tables for the current policy. Unless this is a run, that also marks the queue as shared.
  void install();

  /// Stores a policy, and returns whether it differs from the current one. Throws a Refusal if it is invalid,
  /// or cannot place the first job of some stream.
  bool apply(const PolicyFile& policy);
  /// Stores that jobs are to be grouped by their lengths, as workers with a time limit need. Like a policy,
  /// that takes effect at the next `read`.
  void group_by_length() { set("by_length", "1"); }
  void set_member(const std::string& user, const store::Member& member);
  void set_paused(bool paused);
  /// Each returns whether it changed anything. The pause of a label takes effect at the next `read`.
  bool set_paused_handler(const std::string& handler, bool paused);
  bool set_paused_label(const job::Labels::value_type& label, bool paused);
  void set_mark(const std::string& worker, Mark mark);

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Rules& rules() const { return *rules_; }
  [[nodiscard]] const std::string& policy_name() const { return policy_name_; }
  [[nodiscard]] const store::Member& member(const std::string& user) const;
  [[nodiscard]] const std::map<std::string, store::Member>& members() const { return members_; }
  [[nodiscard]] const Marks& marks() const { return marks_; }
  [[nodiscard]] bool is_paused() const { return paused_; }
  [[nodiscard]] const std::set<std::string>& paused_handlers() const { return paused_handlers_; }
  /// Returns whether a job or a stream is paused, for its user, its handler or a label.
  [[nodiscard]] bool is_paused(const std::string& user, const Resources& need) const;
  /// This is the store's Relabeller.
  bool relabel(store::JobRecord& job) const;
  [[nodiscard]] const std::set<std::string>& open_labels() const { return open_labels_; }
  [[nodiscard]] std::int64_t max_queued() const { return max_queued_; }
  [[nodiscard]] Duration keep() const { return keep_; }
  [[nodiscard]] ResourceNames& resource_names() { return resource_names_; }

 private:
  [[nodiscard]] std::optional<std::string> get(std::string_view name) const;
  [[nodiscard]] std::int64_t number(std::string_view name, std::int64_t otherwise) const;
  template <class Item>
  [[nodiscard]] std::set<Item> get_list(std::string_view name) const;
  template <class Item>
  bool set_listed(std::string_view name, const Item& item, bool is_listed);
  void set(std::string_view name, std::string_view value);
  [[nodiscard]] std::string_view grouping_setting() const;

  store::Tables& tables_;
  const Options& options_;
  std::unique_ptr<Rules> rules_;
  std::string policy_name_;
  std::map<std::string, store::Member> members_;
  bool paused_ = false;
  std::set<std::string> paused_handlers_;
  Marks marks_;
  std::set<std::string> open_labels_;
  std::int64_t max_queued_ = 0;
  Duration keep_{};
  ResourceNames resource_names_{tables_};
};

}  // namespace fairfeed::queue
