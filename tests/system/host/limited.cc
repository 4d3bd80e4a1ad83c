// Usage: limited CONFIG RESOURCE. Raises one of the kernel's limits step by step, until a whole exchange
// fits, and prints what each step ran into. `heap` and `locked-memory` are single cases.
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdlib>
#include <map>
#include <utility>

#include "tests/system/host/program.h"

namespace fanfare::test {
namespace {

constexpr uid_t kNobody = 65534;

struct Resource {
  __rlimit_resource name;
  rlim_t step;
  bool spares_root = false;
};

void set_limit(const Resource& resource, rlim_t value) {
  rlimit limit{};
  ::getrlimit(resource.name, &limit);
  limit.rlim_cur = std::min(value, limit.rlim_max);
  REQUIRE(::setrlimit(resource.name, &limit) == 0);
}

// A call that fails must work once the limit is lifted, on the same node.
template <typename Call>
auto under_limit(const Resource& resource, bool& fitted, Call&& call) {
  try {
    return call();
  } catch (const Error& error) {
    set_limit(resource, RLIM_INFINITY);
    fitted = false;
    say(error.what());
    return call();
  }
}

bool exchange(const Config& config, const Resource& resource) {
  bool fitted = true;
  Node node = under_limit(resource, fitted, [&] { return Node{config}; });
  if (!fitted) return false;
  Subscriber subscriber = under_limit(resource, fitted, [&] { return node.subscriber("t"); });
  Publisher publisher = under_limit(resource, fitted, [&] { return node.publisher("t"); });
  REQUIRE(publisher.publish("one") == Status::kOk);
  const auto on_event = [&](const Event& event) {
    if (event.kind != EventKind::kStreamRefused) return;
    set_limit(resource, RLIM_INFINITY);
    fitted = false;
    std::fputs("refused: ", stderr);
    say(event.text);
  };
  while (subscriber.poll([](const Message& message) { REQUIRE(message.text() == "one"); }, on_event) == 0)
    REQUIRE(subscriber.wait(kPatience));
  publisher.close(0s);
  return fitted;
}

void sweep(const Config& config, const Resource& resource) {
  if (resource.spares_root) REQUIRE(::setuid(kNobody) == 0);
  for (rlim_t value = resource.step;; value += resource.step) {
    set_limit(resource, value);
    const bool fitted = exchange(config, resource);
    set_limit(resource, RLIM_INFINITY);
    if (fitted) return;
  }
}

// A node needs more than the usual hard limit, so munlockall is what eases this one.
void lock_all(const Config& config) {
  REQUIRE(::setuid(kNobody) == 0);
  set_limit({RLIMIT_MEMLOCK, 0}, 1 << 20);
  Node node{config};
  const auto require_refusal = [](const std::function<void()>& call) {
    bool refused = false;
    REQUIRE(::mlockall(MCL_FUTURE) == 0);
    try {
      call();
    } catch (const Error& error) {
      refused = true;
      say(error.what());
    }
    REQUIRE(refused && ::munlockall() == 0);
    call();
  };
  require_refusal([&] { node.publisher("t").close(0s); });
  require_refusal([&] { Node{config}.poll(); });
}

// Takes all of the heap at the first cue, gives it back at the second, and then reads 100 messages of `t`.
void exhaust_heap(const Config& config) {
  block_cues();
  Node node{config, print_log};
  Subscriber subscriber = node.subscriber("t");
  say("ready");
  await_cue();
  const Resource address_space{RLIMIT_AS, 0};
  set_limit(address_space, 0);
  void* held = nullptr;  // A list of every block that malloc will give.
  for (size_t size = 1 << 20; size >= sizeof held; size /= 2) {
    while (void* block = std::malloc(size)) *static_cast<void**>(block) = std::exchange(held, block);
  }
  try {
    node.publisher("u");
  } catch (const Error& error) {
    say(error.what());
  }
  await_cue();
  while (held != nullptr) std::free(std::exchange(held, *static_cast<void**>(held)));
  set_limit(address_space, RLIM_INFINITY);
  for (size_t delivered = 0; delivered < 100; REQUIRE(delivered == 100 || subscriber.wait(kPatience))) {
    subscriber.poll([&](const Message& message) { REQUIRE(message.sequence() == ++delivered); });
  }
}

}  // namespace
}  // namespace fanfare::test

int main(int argc, char** argv) {
  namespace test = fanfare::test;
  REQUIRE(argc == 3);
  const fanfare::Config config = fanfare::Config::load(argv[1]);
  const std::map<std::string_view, test::Resource> resources{{"descriptors", {RLIMIT_NOFILE, 1}},
                                                             {"threads", {RLIMIT_NPROC, 1, true}},
                                                             {"address-space", {RLIMIT_AS, 2 << 20}},
                                                             {"data", {RLIMIT_DATA, 1 << 20}},
                                                             {"file-size", {RLIMIT_FSIZE, 1 << 20}}};
  const std::string_view resource = argv[2];
  if (resource == "heap") {
    test::exhaust_heap(config);
  } else if (resource == "locked-memory") {
    test::lock_all(config);
  } else {
    test::sweep(config, resources.at(resource));
  }
}
