// Joins a queue that fairfeed is feeding, and takes jobs in this process instead of in a shell.
#include <fairfeed/worker.h>

#include <exception>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: example-worker QUEUE\n";
    return 2;
  }
  fairfeed::Worker worker{argv[1]};
  while (const auto job = worker.take()) {
    std::cout << job->user << " asks for " << job->command << '\n' << std::flush;
    worker.finish(0);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
