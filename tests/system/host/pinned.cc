// Usage: pinned CONFIG CPU WHO. A thread that is SCHED_FIFO on one CPU makes a node, and on its cue spins until 100
// messages of `t` have come. WHO is `main` or `worker`, or `plain` for the main thread as it was started.
#include <sched.h>

#include <thread>

#include "tests/system/host/program.h"

namespace fanfare::test {
namespace {

void go_real_time(int cpu) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(cpu, &mask);
  const sched_param parameters{.sched_priority = 1};
  REQUIRE(::sched_setaffinity(0, sizeof mask, &mask) == 0 && ::sched_setscheduler(0, SCHED_FIFO, &parameters) == 0);
}

void receive(const char* config) try {
  Node node{Config::load(config), print_log};
  Subscriber subscriber = node.subscriber("t");
  say("ready");
  await_cue();
  size_t delivered = 0;
  for (const auto end = std::chrono::steady_clock::now() + 20s; delivered < 100;) {
    REQUIRE(std::chrono::steady_clock::now() < end);
    delivered += subscriber.poll([](const Message&) {});
  }
} catch (const ConfigError& error) {
  say(error.what());
  ::_exit(2);
}

}  // namespace
}  // namespace fanfare::test

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  fanfare::test::block_cues();
  const std::string_view who = argv[3];
  const auto run = [&] {
    if (who != "plain") fanfare::test::go_real_time(std::stoi(argv[2]));
    fanfare::test::receive(argv[1]);
  };
  who == "worker" ? std::thread{run}.join() : run();
}
