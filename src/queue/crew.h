// The feeder's Outlet in a shared queue: every worker, whether it takes jobs from slots or leases them.
#pragma once

#include <poll.h>

#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/limits.h"
#include "feeder/outlet.h"
#include "queue/capacity.h"
#include "queue/protocol.h"
#include "slots/board.h"
#include "store/shared/logs.h"
#include "store/shared/lookup.h"

namespace fairfeed::queue {

/// What a worker says of itself.
struct Offer {
  std::string caller;  ///< Caller::id
  std::string name;    ///< empty if each of its requests stands alone
  Resources has;
  std::vector<std::string_view> kinds;
  std::size_t seats = 0;  ///< the jobs that it runs at once; 0 if it does not say
};

/// One `fairfeed work`, or the like, with all its seats.
struct Station {
  [[nodiscard]] std::size_t seats() const { return board ? board->workers() : std::max(said_seats, leases); }
  [[nodiscard]] bool is_present() const { return leases > 0 || polls > 0 || (board && board->workers() > 0); }

  std::string caller;
  std::string name;
  Capacity capacity;
  std::unique_ptr<slots::Board> board;
  std::filesystem::path own_folder;  // of its board, unless that is the queue's
  bool retiring = false;
  std::size_t said_seats = 0;
  std::size_t leases = 0;
  std::size_t polls = 0;
  Time seen;
  int passes = 0;                // of a job that would fit it if it were emptier
  std::optional<JobId> awaited;  // and for which it now keeps its room
};

struct Poll {
  std::size_t most = 1;
  Duration length{};  ///< of the leases
  Time until;
  std::function<bool()> is_there;
  Answer answer;
  std::int64_t number = 0;  ///< of its caller's choosing; 0 for none
  Station* station = nullptr;
  std::vector<JobId> picked;
  std::string holder;  ///< how the holder of each of its claims begins
};

struct Lease {
  /// Whether a success that is reported now came too late to count.
  [[nodiscard]] bool is_late(Time now) const {
    return now > overdue - limits::timeout_grace + limits::timeout_slack;
  }

  Station* station = nullptr;  // null once it is reported
  std::string caller;
  std::string token;  // empty in slots
  int attempt = 0;
  Resources need;
  Devices devices;
  Duration length{};
  std::int64_t poll = 0;
  Time expires = Time::max();
  Time deadline = Time::max();  // its timeout
  Time overdue = Time::max();   // the same, with a grace
  Time since;
  WallTime started;
  bool stop = false;
  bool was_told_of_timeout = false;
  bool has_died_with_its_server = false;
  std::optional<feeder::Report> report;  // kept until it is committed
};

class Crew final : public feeder::Outlet {
 public:
  struct Options {
    store::FileLogs logs;  ///< for the workers in slots
    std::int64_t log_limit = 0;
    std::string owner;
    std::uint64_t first_token = 0;
    bool notices_stalls = false;  ///< turns come when `next_timer` says, so a gap between two is a stall
  };

  explicit Crew(Options options) : options_(std::move(options)), next_token_(options_.first_token) {}
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() override;

  /// Time in which the server stalled is added to every lease, as no worker could renew one then.
  void set_time(Now now);

  /// Its workers connect in `folder`. One that is `temporary` goes, with the folder, soon after they have.
  void add_board(const std::filesystem::path& folder, const Offer& offer, bool temporary);

  /// It gets no more jobs, and goes when it has none. `name` is that of its folder.
  void retire_board(const std::string& name);

  /// It is answered once it has jobs, or its time is up. Throws a Refusal.
  void add_poll(const Offer& offer, Poll poll);
  void drop_polls_of(const std::string& caller);

  /// The caller will never hear the answers to the polls of those numbers.
  void take_back(const std::string& caller, std::span<const std::int64_t> polls);

  /// Ends those whose callers have hung up.
  void drop_deserted_polls();

  /// Null unless the caller holds that lease.
  Lease* find(const std::string& token, const Caller& caller);
  void renew(Lease& lease) const { lease.expires = std::min(now_.steady + lease.length, lease.overdue); }

  /// Fills in which attempt it is, and when it ran.
  void end(JobId job, feeder::Report report);

  /// Asks the job's worker to end it.
  void stop(JobId job);

  /// Takes back the jobs that were chosen ahead, as the choice may now be another.
  void reconsider();

  /// Hands out no more jobs.
  void drain();
  [[nodiscard]] bool is_draining() const { return draining_; }

  /// For a new feeder: forgets what the database does not know, and restores the leases that only it does.
  void reconcile(const std::vector<store::Claim>& claims, const store::Lookup& lookup);

  /// Answers the polls whose time is up, and forgets the stations that have gone.
  void tidy();
  [[nodiscard]] Time next_timer() const;

  /// As slots::Board's, for all the boards.
  Time before_sleep(std::vector<pollfd>& events);
  void after_sleep(std::span<const pollfd> events);

  [[nodiscard]] const std::map<std::string, Station>& stations() const { return stations_; }
  [[nodiscard]] const std::unordered_map<JobId, Lease>& leases() const { return leases_; }
  [[nodiscard]] std::size_t in_slots() const;

  /// It goes up whenever jobs are handed out, or their results are stored.
  [[nodiscard]] std::uint64_t moves() const { return moves_; }

  std::vector<feeder::Report> collect() override;
  [[nodiscard]] std::size_t room() const override { return 0; }

  // handing.cpp
  void pick(feeder::Picker& picker) override;
  void hand_over(std::span<const feeder::Assignment> assignments) override;

 private:
  Station& station_for(const std::string& caller, const std::string& name);
  Lease& add_lease(JobId job, Station& station, Lease lease);
  void restore(const store::Claim& claim, const store::JobRecord& job);
  void keep_report(Lease& lease, feeder::Report report);
  void expire();
  void close_poll(std::list<Poll>::iterator poll, Reply reply);

  // handing.cpp
  bool pick_for(Station& station, Poll* poll, feeder::Picker& picker, std::vector<Resources>& dry);
  Resources room_of(Station& station, feeder::Picker& picker);
  void start_clock(Lease& lease, Duration timeout, Duration age);
  void answer_with_jobs(std::list<Poll>::iterator poll,
                        const std::unordered_map<JobId, const feeder::Assignment*>& assigned);

  Options options_;
  std::uint64_t next_token_;
  Now now_;
  bool draining_ = false;
  std::map<std::string, Station> stations_;
  std::vector<Station*> boards_;
  std::vector<std::size_t> board_events_;
  std::list<Poll> polls_;
  std::unordered_map<JobId, Lease> leases_;
  std::vector<JobId> reported_;
  std::size_t collected_ = 0;  // of those
  Time next_expiry_ = Time::max();
  Time next_sweep_ = Time::max();
  std::uint64_t moves_ = 0;
};

/// A lease's token starts with its job's id.
JobId job_of(std::string_view token);

}  // namespace fairfeed::queue
