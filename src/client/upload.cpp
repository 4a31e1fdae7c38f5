#include "client/upload.h"

#include "job/codec.h"
#include "text/json.h"

namespace fairfeed::client {
namespace {

// The server stores a part in one turn, for which everyone else waits. The first part is larger, since a
// submit that fits in it needs no upload.
constexpr std::size_t jobs_in_the_first_part = 2'000;
constexpr std::size_t jobs_in_a_later_part = 500;
constexpr std::size_t bytes_in_a_part = 1'000'000;

}  // namespace

Upload::~Upload() {
  try {
    if (number_ && may_discard_) channel_.send("DELETE", "/v1/uploads/" + *number_);
  } catch (...) {
    // The server discards an abandoned upload by itself after ten minutes.
  }
}

bool Upload::is_full() const {
  return listed_.size() == (number_ ? jobs_in_a_later_part : jobs_in_the_first_part) ||
         bytes_ > bytes_in_a_part;
}

void Upload::flush() {
  if (!number_) number_ = channel_.post_once("/v1/uploads", "{}").at("upload").dump();
  send_part();
}

void Upload::add(const Json& job) {
  if (is_full()) flush();
  const bool may_name_sent = !ids_.empty() && (job.contains("after") || job.contains("after_any"));
  bytes_ += listed_.emplace_back(may_name_sent ? encoded(with_ids_of_sent(job)) : encoded(job)).size() + 1;
}

Json Upload::with_ids_of_sent(Json job) const {
  for (const char* name : {"after", "after_any"}) {
    if (!job.contains(name)) continue;
    for (Json& other : job[name]) {
      const std::int64_t back =
          other.is_number_integer() ? -other.get<std::int64_t>() - std::ssize(listed_) : 0;
      if (back > 0 && back <= std::ssize(ids_)) other = *(ids_.end() - back);
    }
  }
  return job;
}

void Upload::set_environment(const job::Environment& environment) {
  environment_ = job::encode_environment(environment);
}

void Upload::finish() {
  send_part();
  may_discard_ = false;
  while (number_ && channel_.post_once("/v1/uploads/" + *number_ + "/commit", "{}").at("admitted") != true)
    continue;
}

void Upload::send_part() try {
  text::JsonWriter json;
  json.begin_object().key("upload").raw(number_.value_or("null"));
  if (!environment_.empty()) json.key("environment").raw(environment_);
  json.key("jobs").begin_array();
  for (const std::string& job : listed_) json.raw(job);
  const Json reply = channel_.post_once("/v1/jobs", json.end_array().end_object().take());
  ids_.insert(ids_.end(), reply.at("ids").begin(), reply.at("ids").end());
  added_ += reply.at("added").get<std::int64_t>();
  is_paused_ = is_paused_ || reply.contains("paused");
  listed_.clear();
  bytes_ = 0;
} catch (const QueueError& error) {
  const std::optional<std::size_t> index = error.index();
  if (!index) throw;
  throw QueueError(error.status(), error.what(), ids_.size() + *index);
}

}  // namespace fairfeed::client
