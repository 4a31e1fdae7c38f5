// The routes of the API, and who may call each.
#pragma once

#include <span>
#include <string>
#include <variant>

#include "api/bodies.h"
#include "job/fields.h"
#include "queue/service.h"
#include "store/receipts.h"
#include "store/sessions.h"

namespace fairfeed::api {

using job::Fields;
using job::refuse_field;
using job::text_in;
using queue::Service;

/// The tables that only the API uses.
struct Records {
  explicit Records(store::Transaction& transaction)
      : tokens(transaction), sessions(transaction), receipts(transaction) {}

  store::Tokens tokens;
  store::Sessions sessions;
  store::Receipts receipts;
};

struct Call {
  [[nodiscard]] const Caller& caller() const { return request.caller; }

  Service& service;
  Records& records;
  const Request& request;
  Answer& answer;
  bool out_of_time = false;  ///< the wait that the handler asked for with Later is over
  std::string part;          ///< the segment of the path that matches the route's {}
  Json input;
};

/// A handler returns this to be called again when the queue has changed, or after `at_most`.
struct Later {
  Duration at_most;
};

/// A handler returns this when it has kept Call::answer, and will reply through that later.
struct Taken {};

struct Step;

using Result = std::variant<Reply, Later, Taken, Step>;

/// A handler returns this when it has more work than fits in one turn. Its writes so far are committed, and
/// `next` is called in its place after other requests have had a turn, and no sooner than `pause` from now.
struct Step {
  std::function<Result(Call&)> next;
  Duration pause{};

  /// The reply to give if the database fails before the last step. Set it if anything has been changed.
  std::optional<Reply> if_cut_short;
};

/// The handler of a route. It may throw a Refusal.
using Action = Result (*)(Call&);

enum class Who : std::uint8_t { anyone, users, workers, admins };
enum class Effect : std::uint8_t { reads, scans, writes, writes_many, writes_bytes };

struct Route {
  std::string_view method;
  std::string_view path;
  Who who;
  Effect effect;
  Action handler;
};
std::span<const Route> all_routes();

/// Returns the route for the request's method and path, or null if there is none.
const Route* route_of(const Request& request);

/// Checks that the caller may use the route, and fills in `part` and `input`. Throws a Refusal if they may
/// not, if the body is invalid, or if `route` is null.
void prepare(Call& call, const Route* route);

/// Returns a query parameter, or empty text. Older servers ignore the query of a request that has a body, so
/// an option that they may safely miss goes there.
std::string in_query(const Call& call, const char* name);

// submit.cpp
Result submit(Call& call);
Result begin_upload(Call& call);
Result commit_upload(Call& call);
Result discard_upload(Call& call);

// show.cpp
Result show_status(Call& call);
Result list_jobs(Call& call);
Result list_latest_failures(Call& call);
Result show_job(Call& call);
Json status_json(const Call& call, std::vector<store::UserTotals> users);

// logs.cpp
Result read_log(Call& call);
Result read_log_part(Call& call);
Result read_result(Call& call);
Result type_to_job(Call& call);

// events.cpp
Result list_events(Call& call);

// ps.cpp
Result list_activity(Call& call);

// usage.cpp
Result report_usage(Call& call);

// workers.cpp
Result list_workers(Call& call);
Result drain_worker(Call& call);
Result resume_worker(Call& call);
Result declare_dead(Call& call);

// schedules.cpp
Result list_schedules(Call& call);
Result add_schedule(Call& call);
Result remove_schedule(Call& call);
/// Removes the schedules that submit for this user, among those that the caller may remove.
void remove_schedules_of(const Call& call, const std::string& user);

// watch.cpp
Result show_activity(Call& call);
Result show_tree(Call& call);
Result try_policy(Call& call);

// metrics.cpp
Result show_metrics(Call& call);

// sign_in.cpp
Result make_link(Call& call);
Result begin_session(Call& call);
Result show_caller(Call& call);
Result end_session(Call& call);

// why.cpp
Result explain_job(Call& call);
Result forecast_job(Call& call);
/// Returns the members `cause` and `starts_in` of the reply to `explain_job`, which give nothing of the job
/// away.
Json cause_json(const Service& service, const store::JobRecord& job, job::State state, bool with_time);

// change.cpp
Result cancel_jobs(Call& call);
Result boost_jobs(Call& call);
Result retry_jobs(Call& call);
Result requeue_jobs(Call& call);
Result signal_jobs(Call& call);
Result delete_jobs(Call& call);
Result await_jobs(Call& call);

// admin.cpp
Result pause_queue(Call& call);
Result resume_queue(Call& call);
Result show_policy(Call& call);
Result apply_policy(Call& call);

// users.cpp
Result set_share(Call& call);
Result list_users(Call& call);
Result list_set_shares(Call& call);
Result unset_share(Call& call);
Result set_users(Call& call);

// tokens.cpp
Result list_tokens(Call& call);
Result create_token(Call& call);
Result revoke_token(Call& call);

// work.cpp
Result report_pilots(Call& call);
Result lease_jobs(Call& call);
Result renew_leases(Call& call);
Result complete_leases(Call& call);
Result fail_leases(Call& call);
Result append_log(Call& call);
Result append_result(Call& call);
Result open_slots(Call& call);
Result close_slots(Call& call);

}  // namespace fairfeed::api
