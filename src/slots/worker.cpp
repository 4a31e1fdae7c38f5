#include "fairfeed/worker.h"

#include <stdexcept>

#include "slots/connection.h"

namespace fairfeed {

struct Worker::State : slots::Connection {
  using Connection::Connection;
};

Worker::Worker(const std::filesystem::path& queue) : state_(std::make_unique<State>(queue)) {}
Worker::Worker(Worker&& other) noexcept = default;
Worker& Worker::operator=(Worker&& other) noexcept = default;
Worker::~Worker() = default;

std::optional<Worker::Job> Worker::take() {
  if (state_->holds_a_job()) throw std::logic_error("finish the job before taking another");
  const std::optional<slots::JobView> job = state_->take();
  if (!job) return std::nullopt;
  return Job{job->id, job->user, job->command, job->attempt, job->timeout};
}

void Worker::finish(int exit_code) {
  if (!state_->holds_a_job()) throw std::logic_error("there is no job to finish");
  state_->finish(job::Ending::exited, exit_code, state_->age());
}

}  // namespace fairfeed
