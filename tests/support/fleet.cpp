#include "support/fleet.h"

#include <cstdlib>
#include <stdexcept>

namespace fairfeed::test {
namespace {

constexpr const char* built_program = FAIRFEED_BUILD "/fairfeed";

Postgres::Options on_host(Postgres::Options options, const std::string& host) {
  options.host = host;
  return options;
}

}  // namespace

Fleet::Fleet(const Scratch& folder, const std::string& policy, const std::string& program,
             Postgres::Options options)
    : folder_(folder), postgres_(on_host(std::move(options), network_.own_address())) {
  folder_.write("policy.toml", policy);
  for (std::size_t index = 0; index < count; ++index) {
    addresses_.at(index) = network_.address_of(index) + ":" + std::to_string(free_port());
    start_server(index);
  }
  eventually([&] { return folder_.read("host0.log").find("serving") != std::string::npos; });
  std::optional<Process> admin;
  start(admin, 0,
        {"/bin/sh", "-c", R"("$0" token create --role admin --queue "$1" >token)", built_program,
         postgres_.url()});
  if (admin.value().wait() != 0) throw std::runtime_error(folder_.read("host0.log"));

  for (std::size_t index = 0; index < count; ++index) {
    start(workers_.at(index), count + index,
          {built_program, "work", "-j3", "--token-file=token",
           "--exec=" + program + "\necho >>worked" + std::to_string(index),
           index == 0 ? "--queue=" + postgres_.url() : "--server=" + servers()});
  }
}

bool Fleet::suffer(Mishap mishap) {
  const std::size_t victim = leader();
  Process& server = servers_.at(victim).value();
  if (mishap == Mishap::kill_leader) server.send(SIGKILL);
  if (mishap == Mishap::freeze_leader) server.send(SIGSTOP);
  if (mishap == Mishap::cut_off_leader) Network::set_link(victim, false);
  if (mishap == Mishap::restart_database || mishap == Mishap::crash_database) {
    postgres_.stop(mishap == Mishap::restart_database ? SIGINT : SIGQUIT);
    postgres_.start();
  }
  const bool resumed = await_work(20);
  if (mishap == Mishap::kill_leader) start_server(victim);
  if (mishap == Mishap::freeze_leader) server.send(SIGCONT);
  if (mishap == Mishap::cut_off_leader) Network::set_link(victim, true);
  return resumed;
}

bool Fleet::await_work(std::size_t jobs) {
  const auto worked = [&](std::size_t index) {
    return folder_.read("worked" + std::to_string(index)).size();
  };
  const std::array before{worked(0), worked(1), worked(2)};
  std::size_t enough = 0;
  return eventually([&] {
    while (enough < count && worked(enough) >= before.at(enough) + jobs) ++enough;
    return enough == count;
  });
}

std::string Fleet::servers() const {
  std::string list;
  for (const std::string& address : addresses_) list += (list.empty() ? "http://" : ",http://") + address;
  return list;
}

void Fleet::start(std::optional<Process>& process, std::size_t host, std::vector<std::string> command) {
  process.emplace([&] {
    network_.enter(host);
    std::filesystem::current_path(folder_.path());
    ::setenv("TMPDIR", folder_.path().c_str(), 1);  // NOLINT(concurrency-mt-unsafe): one thread
    become(std::move(command), "host" + std::to_string(host) + ".log");
  });
}

void Fleet::start_server(std::size_t index) {
  start(servers_.at(index), index,
        {built_program, "serve", "-j0", "--policy=policy.toml", "--allow-plain",
         "--listen=" + addresses_.at(index), "--queue=" + postgres_.url()});
}

std::size_t Fleet::leader() {
  const std::string holder = postgres_.sql("SELECT holder FROM fairfeed.seat");
  for (std::size_t index = 0; index < count; ++index) {
    if (holder.ends_with("-" + std::to_string(servers_.at(index).value().pid()))) return index;
  }
  throw std::runtime_error("the seat is held by " + holder);
}

}  // namespace fairfeed::test
