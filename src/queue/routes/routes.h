// The routes of the API, and who may call each.
#pragma once

#include <span>
#include <string>
#include <variant>

#include "queue/admission.h"
#include "queue/engine.h"
#include "queue/fields.h"

namespace fairfeed::queue {

struct Call {
  [[nodiscard]] const Caller& caller() const { return request.caller; }

  Engine& engine;
  const Request& request;
  Answer& answer;
  bool out_of_time = false;  ///< it asked for Later, and must now reply
  std::string part;          ///< of the path, where the route has {}
  Json input;
};

/// Call again when the queue has changed, or after this long.
struct Later {
  Duration at_most;
};

/// The handler has taken the Answer.
struct Taken {};

struct Step;

using Outcome = std::variant<Reply, Later, Taken, Step>;

/// The request has more to do than fits one turn. What it has written stays, and `next` is called in the
/// handler's place after others have had their turn, and no sooner than `pause` from now.
struct Step {
  std::function<Outcome(Call&)> next;
  Duration pause{};

  /// If it has changed anything, the reply to give should the database fail before it is through.
  std::optional<Reply> if_cut_short;
};

/// Throws a Refusal.
using Handler = Outcome (*)(Call&);

enum class Who : std::uint8_t { anyone, users, workers, admins };
enum class Effect : std::uint8_t { reads, scans, writes, writes_many, writes_bytes };

struct Route {
  std::string_view method;
  std::string_view path;
  Who who;
  Effect effect;
  Handler handler;
};
std::span<const Route> all_routes();

/// Returns null if there is no such route.
const Route* route_of(const Request& request);

/// Checks the caller, and fills in `part` and `input`. Throws a Refusal, and always does if `route` is null.
void prepare(Call& call, const Route* route);

/// A parameter that goes beside the body; empty if it is absent. An earlier release ignores those.
std::string in_query(const Call& call, const char* name);

// submit.cpp
Outcome submit(Call& call);
Outcome begin_upload(Call& call);
Outcome commit_upload(Call& call);
Outcome discard_upload(Call& call);

// look.cpp
Outcome show_status(Call& call);
Outcome list_jobs(Call& call);
Outcome show_job(Call& call);
Outcome read_log(Call& call);
Json status_json(const Call& call, std::vector<store::UserTotals> users);

// watch.cpp
Outcome show_activity(Call& call);
Outcome show_tree(Call& call);
Outcome try_policy(Call& call);

// metrics.cpp
Outcome show_metrics(Call& call);

// sign_in.cpp
Outcome make_link(Call& call);
Outcome begin_session(Call& call);
Outcome show_caller(Call& call);
Outcome end_session(Call& call);

// why.cpp
Outcome explain_job(Call& call);

// change.cpp
Outcome cancel_jobs(Call& call);
Outcome boost_jobs(Call& call);
Outcome retry_jobs(Call& call);
Outcome await_jobs(Call& call);

// admin.cpp
Outcome pause_queue(Call& call);
Outcome resume_queue(Call& call);
Outcome set_share(Call& call);
Outcome show_policy(Call& call);
Outcome apply_policy(Call& call);
Outcome list_tokens(Call& call);
Outcome create_token(Call& call);
Outcome revoke_token(Call& call);

// work.cpp
Outcome lease_jobs(Call& call);
Outcome renew_leases(Call& call);
Outcome complete_leases(Call& call);
Outcome fail_leases(Call& call);
Outcome append_log(Call& call);
Outcome open_board(Call& call);
Outcome close_board(Call& call);

/// The kinds of job for a worker of this queue that runs commands, takes payloads, or both.
std::vector<std::string_view> kinds_for(const Options& options, bool commands, bool payloads);

}  // namespace fairfeed::queue
