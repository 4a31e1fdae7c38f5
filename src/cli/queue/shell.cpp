// `fairfeed shell`
#include "cli/interrupt.h"
#include "cli/queue/job_flags.h"
#include "client/attachment.h"
#include "client/upload.h"

namespace fairfeed::cli {

int open_shell(const QueueFlags& flags) {
  const JobFlags given{flags};
  Json job = flags.command.empty() ? given.with_command(R"(exec "${SHELL:-/bin/sh}")") : given.as_given();
  job["terminal"] = true;
  os::Signals signals = watch_signals({SIGWINCH});
  Session session{flags};
  if (session.get("/v1/status", {{"limit", "0"}}).at("serving") != true)
    throw QueueError(0, "no server is running on this queue; start `fairfeed serve`");
  client::Upload upload{session};
  if (const std::optional<job::Environment> environment = given.environment())
    upload.set_environment(*environment);
  upload.add(job);
  upload.finish();
  const client::Parting parting = client::attach(session, upload.ids().at(0), signals, {print});
  if (parting.signal != 0) throw Interrupted{parting.signal};
  return exit_code_of(parting.job);
}

}  // namespace fairfeed::cli
