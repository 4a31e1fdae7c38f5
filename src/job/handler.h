// Which handler a job needs its worker to have.
#pragma once

#include <string>

#include "job/job.h"

namespace fairfeed::job {

/// Returns the handler that the job names. If it names none, but its payload is a call such as
/// {"handler": "send", "module": "mail"}, that gives "mail.send". So the jobs of clients that know nothing of
/// the field go to the right workers too. Any other job's handler is empty.
std::string handler_of(const Work& work);

}  // namespace fairfeed::job
