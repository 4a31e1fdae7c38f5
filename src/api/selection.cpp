#include "api/selection.h"

#include "api/access.h"
#include "job/handler.h"
#include "text/utf8.h"

namespace fairfeed::api {

Contents contents_from(const Fields& fields) {
  Contents contents{fields.has("handler") ? fields.required("handler") : ""};
  if (!fields.has("label")) return contents;
  const std::string label = fields.text("label", 2 * limits::max_key_bytes);
  const std::size_t equals = label.find('=');
  if (equals == 0 || equals == std::string::npos) refuse_field("label", "must be like NAME=VALUE");
  contents.label.emplace(text::folded(label.substr(0, equals)), label.substr(equals + 1));
  return contents;
}

void narrow(const Service& service, const Contents& wanted, store::Scan& scan) {
  if (wanted.is_any()) return;
  std::vector<JobId> kept;
  store::JobIds left = scan.jobs;
  std::vector<store::JobRecord> jobs = service.lookup().take_slice(left);
  bring_labels_up_to_date(service, jobs);
  for (const store::JobRecord& job : jobs) {
    if ((wanted.handler.empty() || job::handler_of(job) == wanted.handler) &&
        (!wanted.label || std::ranges::count(job.labels, *wanted.label) > 0))
      kept.push_back(job.id);
  }
  if (!left.empty()) scan.next = scan.jobs.at(scan.jobs.size() - left.size() - 1);
  scan.jobs = std::move(kept);
}

}  // namespace fairfeed::api
