// The queue's jobs, as Slurm would describe them, and the ids by which Slurm's users name them.
#pragma once

#include <optional>

#include "slurm/flags.h"

namespace fairfeed::slurm {

/// A job from sbatch or srun has labels for what the API has no field for. Any other job gets defaults.
///
/// An array is a batch. Its id is that of its first job, which the others have as the label `slurm_array`.
class Job {
 public:
  explicit Job(Json json);

  [[nodiscard]] const Json& at(const char* name) const { return json_.at(name); }
  [[nodiscard]] std::string label(const char* name, std::string_view otherwise = "") const;
  [[nodiscard]] bool has_a_runner() const { return !label("slurm_tasks").empty(); }

  [[nodiscard]] bool runs_once() const { return !label("slurm_once").empty(); }
  [[nodiscard]] bool is_anothers() const { return at("timeout").is_null(); }

  [[nodiscard]] std::int64_t id() const { return at("id"); }
  [[nodiscard]] std::int64_t array_id() const;
  [[nodiscard]] std::optional<std::int64_t> index() const;
  /// Returns an id such as 7, 7_3 or 7_[4-9%2].
  [[nodiscard]] std::string shown_id() const;
  [[nodiscard]] std::string shown_indexes() const;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string partition() const { return label("partition", usual_partition); }
  [[nodiscard]] std::string state() const;
  [[nodiscard]] std::string reason() const;
  [[nodiscard]] bool has_ended() const { return !at("ended").is_null(); }
  [[nodiscard]] bool has_run() const { return state() != "PENDING" && !at("started").is_null(); }
  /// Returns the last attempt of a job that has ended, or else an empty object.
  [[nodiscard]] Json last_attempt() const;
  /// Returns its exit code and its signal.
  [[nodiscard]] std::pair<int, int> exit_status() const;
  [[nodiscard]] Json started() const { return has_run() ? at("started") : Json{}; }
  /// Returns when it ended, or for a running job when its time is up.
  [[nodiscard]] Json end() const;
  [[nodiscard]] double elapsed() const;
  [[nodiscard]] std::string time_limit(bool is_short) const;
  [[nodiscard]] std::string node() const { return at("worker").is_null() ? "" : at("worker"); }
  [[nodiscard]] std::int64_t cpus() const;
  [[nodiscard]] double need(const char* name) const { return at("need").value(name, 0.0); }
  /// Returns its needs, as in cpu=2,gres/gpu=1,mem=4G,node=1.
  [[nodiscard]] std::string resources() const;
  /// Returns the path of its output or its error, given the label that has the pattern.
  [[nodiscard]] std::string file(const char* pattern) const;

  void set_cause(const Json& cause) { json_["cause"] = cause; }

  std::vector<std::int64_t>
      indexes;  ///< There are several if it stands for all the pending jobs of its array.

 private:
  Json json_;
};
using Jobs = std::vector<Job>;

/// Returns a state's abbreviation, such as PD.
std::string short_state(const std::string& state);
/// Returns whether the list names the state, in either form, or is `all`. Throws a Failure for an unknown
/// name.
bool is_among_states(const std::string& state, const Words& names);

/// Returns every job of a listing, which has only those that the caller may see.
Jobs list_jobs(client::Channel& queue, client::Query query);

/// Returns the jobs with these ids, of which some may be like 7_3 or 7_[1-5]. The id of an array stands for
/// all its jobs.
Jobs jobs_named(client::Channel& queue, const Words& ids);

/// Returns everyone's unfinished jobs. Of those that the caller may not see it has only what `fairfeed ps`
/// shows.
Jobs unfinished_jobs(client::Channel& queue);

/// Adds to these jobs why each one waits, and returns the jobs of others that `ps` shows. It is quick however
/// long the queue is.
Jobs look_at_activity(client::Channel& queue, Jobs& jobs);

/// Replaces the pending jobs of each array by one.
void gather_arrays(Jobs& jobs);

/// Posts a change of these jobs, and returns how many it changed.
std::int64_t change_jobs(client::Channel& queue, const std::string& path, const Jobs& jobs,
                         const Json& extra = Json::object());

/// Returns the name under which the queue knows the caller, which with a token need not be their account's.
std::string own_user(client::Channel& queue);

/// The jobs that flags such as --user, --name and --partition select.
class Selection {
 public:
  Selection(const Call& call, const Flags& flags);

  [[nodiscard]] bool has(const Job& job) const;
  [[nodiscard]] bool is_of_all() const;
  [[nodiscard]] const Words& users() const { return users_; }

 private:
  Words users_, names_, accounts_, partitions_, qualities_, nodes_;
};

}  // namespace fairfeed::slurm
