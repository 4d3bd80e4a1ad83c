// Usage: failing_allocator CONFIG sites|outages NUMBER. Two nodes exchange streams while malloc fails.
//
//   sites    Each distinct call stack fails the NUMBER-th time that it allocates. That also
//            reaches the paths which recover from an earlier failure.
//   outages  Every allocation fails for a while, starting at ones that NUMBER seeds.
#include <dirent.h>
#include <execinfo.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <thread>

#include "tests/system/host/program.h"

namespace fanfare::test {
namespace {

using Clock = std::chrono::steady_clock;

enum class Mode { kOff, kSites, kOutages };

std::atomic<Mode> mode{Mode::kOff};
std::atomic<uint64_t> number{0};
std::atomic<uint64_t> failures{0};

constexpr size_t kBadAllocBytes = 128 + sizeof(std::bad_alloc);  // With the runtime's header.

thread_local std::array<void*, 24> last_failure;

// For addr2line.
[[noreturn]] void show_last_failure() {
  say("aborted after this allocation failed:");
  ::backtrace_symbols_fd(last_failure.data(), last_failure.size(), STDERR_FILENO);
  ::_exit(1);
}

bool fails_at_this_site() {
  static std::array<std::atomic<uint32_t>, 1 << 20> visits;
  std::array<void*, 12> frames{};
  ::backtrace(frames.data(), frames.size());
  uint64_t hash = 0;
  for (void* frame : frames) hash = (hash ^ reinterpret_cast<uintptr_t>(frame)) * 0x9e3779b97f4a7c15 >> 1;
  return ++visits[(hash >> 32) % visits.size()] == number;
}

bool fails_in_an_outage() {
  static std::atomic<Clock::time_point> ends_at;
  if (Clock::now() < ends_at.load()) return true;
  const uint64_t random = (number += 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9 >> 32;
  if (random % 1500 == 0) ends_at = Clock::now() + 1ms * (random / 1500 % 30);
  return false;
}

bool fails(size_t size) {
  const Mode now = mode;
  const bool failing = now == Mode::kSites ? fails_at_this_site() : now == Mode::kOutages && fails_in_an_outage();
  if (!failing) return false;
  ++failures;
  // An exception's own memory comes from a reserve, and is not what went wrong.
  if (size != kBadAllocBytes) ::backtrace(last_failure.data(), last_failure.size());
  errno = ENOMEM;
  return true;
}

// Nothing below allocates but through Fanfare.

template <typename Call>
auto retry(Call&& call) {
  for (const auto end = Clock::now() + kPatience;; std::this_thread::yield()) {
    try {
      return call();
    } catch (const Error& error) {
      if (Clock::now() > end) say(error.what());
      REQUIRE(Clock::now() <= end);
    }
  }
}

constexpr uint64_t kMessages = 20;

// An outage lasts for a time, so a slow machine meets fewer failures in each and needs more streams.
constexpr uint64_t kEnoughFailures = 100;

struct Listener {
  Listener(Node& node, std::string_view pattern)
      : subscriber(retry([&] { return node.subscriber(pattern, {.from = From::kOldest}); })) {}

  // An open that failed may leave an empty stream behind, which starts and ends.
  void poll() {
    const auto on_message = [&](const Message& message) {
      stream = message.stream();
      REQUIRE(message.sequence() == ++delivered && message.bytes().size() == delivered);
      ended = false;
    };
    subscriber.poll(on_message, [&](const Event& event) {
      REQUIRE(event.kind != EventKind::kLoss);
      if (event.stream == stream)
        ended = event.kind == EventKind::kStreamEnded || event.kind == EventKind::kStreamVanished;
    });
  }

  Subscriber subscriber;
  uint64_t stream = 0;
  uint64_t delivered = 0;
  bool ended = false;
};

// Every message must arrive, however late. Returns whether the close knew that.
bool exchange(Node& source, Node& sink, const char* topic) {
  std::array listeners{Listener{sink, topic}, Listener{sink, "sweep.*"}, Listener{source, topic}};
  retry([&] { listeners[0].subscriber.subscribe("another.topic.with.a.long.name"); });
  Publisher publisher = retry([&] { return source.publisher(topic); });
  const std::array<std::byte, kMessages> bytes{};
  for (size_t size = 1; size <= kMessages; ++size)
    REQUIRE(publisher.publish(std::span{bytes}.first(size)) == Status::kOk);
  const auto poll_until = [&](auto&& is_done) {
    for (const auto end = Clock::now() + kPatience; !std::ranges::all_of(listeners, is_done);) {
      REQUIRE(Clock::now() < end);
      for (Listener& listener : listeners) listener.poll();
      source.poll();
      std::this_thread::sleep_for(1ms);
    }
  };
  poll_until([](const Listener& listener) { return listener.delivered == kMessages; });
  retry([&] { return sink.counter("streams_refused"); });
  retry([&] { return listeners[0].subscriber.unsubscribe("another.topic.with.a.long.name"); });
  poll_until([&](const Listener&) { return publisher.drain(); });
  const DrainResult result = publisher.close();
  poll_until([](const Listener& listener) { return listener.ended; });
  return result.ok() && result.complete == listeners.size();
}

size_t count_entries(const char* path) {
  size_t count = 0;
  DIR* directory = ::opendir(path);
  while (::readdir(directory) != nullptr) ++count;
  ::closedir(directory);
  return count;
}

void run(const Config& config, Mode chosen) {
  std::array<void*, 1> frame{};
  ::backtrace(frame.data(), 1);  // The first call loads the unwinder.
  std::set_terminate(show_last_failure);
  const size_t descriptors = count_entries("/proc/self/fd");
  mode = chosen;
  {
    // One call site for both, or the second would repeat every failure of the first.
    std::array<std::optional<Node>, 2> nodes;
    for (std::optional<Node>& node : nodes) retry([&] { node.emplace(config, print_log); });
    Node& source = nodes[0].value();
    Node& sink = nodes[1].value();
    // Each stream has a topic of its own, so that no subscriber meets the end of the last.
    std::array<char, 40> topic{"sweep.a_name_that_is_allocated_"};
    for (char round = 'a'; round < 'd' || (failures <= kEnoughFailures && round <= 'z'); ++round) {
      topic[31] = round;
      exchange(source, sink, topic.data());
    }
    mode = Mode::kOff;
    REQUIRE(exchange(source, sink, "sweep.afterwards"));
    mode = chosen;
  }
  mode = Mode::kOff;
  REQUIRE(count_entries("/proc/self/fd") == descriptors);
  say("failures " + std::to_string(failures));
}

}  // namespace
}  // namespace fanfare::test

// NOLINTBEGIN: these names are the C library's.
extern "C" void* __libc_malloc(size_t size);
extern "C" void* __libc_memalign(size_t alignment, size_t size);

extern "C" void* malloc(size_t size) { return fanfare::test::fails(size) ? nullptr : __libc_malloc(size); }

extern "C" void* aligned_alloc(size_t alignment, size_t size) {
  return fanfare::test::fails(size) ? nullptr : __libc_memalign(alignment, size);
}
// NOLINTEND

int main(int argc, char** argv) {
  namespace test = fanfare::test;
  REQUIRE(argc == 4);
  test::number = std::stoull(argv[3]);
  test::run(fanfare::Config::load(argv[1]),
            argv[2] == std::string_view{"sites"} ? test::Mode::kSites : test::Mode::kOutages);
}
