// Submits two payloads to the default queue, and handles them on another thread.
#include "fairfeed/queue.h"

#include <iostream>
#include <thread>

int main() {
  using fairfeed::Queue;
  const std::jthread worker{[](const std::stop_token& stop) {
    Queue{}.work(
        [](const Queue::Lease& job) {
          if (job.payload.empty()) throw std::runtime_error("there is nothing to resize");
        },
        stop);
  }};

  Queue queue;
  for (const char* payload : {"17.jpg", ""}) {
    const Queue::Status end = queue.wait(queue.submit({.payload = payload, .batch = "photos"}));
    std::cout << end.state << ": " << end.reason << '\n';
  }
}
