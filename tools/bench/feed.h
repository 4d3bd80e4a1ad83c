// One end of a one-way feed, written once so that Fanfare and a peer are loaded and counted by the same code on a bad
// network. Each end is made from a Feed, and has:
//
//   Source: bool is_connected();  bool send(Bytes message, bool more);  Sent sent();
//   Sink:   void poll(auto&& on_message);
//   Both:   bool work();  // Drives the middleware, and returns whether it had anything to do.
#pragma once

#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "tools/bench/measure.h"

namespace fanfare::bench {

struct Feed {
  void bind(cli::CommandLine& line) {
    line.operand("WHERE", where);
    line.operand("GO", go);
    line.number("subscribe", streams, 1, "count streams 0 to N-1, instead of publishing");
    line.number("stream", stream, 0, "the stream to publish (default 0)");
    line.number("size", size, kSmallestMessage, "bytes a message (default 1000)");
    line.number("rate", rate, 1, "messages a second to offer (default 1000)");
    line.duration("duration", duration, "from when the file GO appears to the report (default 5s)");
    line.duration("timeout", timeout, "of the whole run (default 60s)");
  }

  std::string where;
  std::string go;
  uint64_t streams = 0;
  uint64_t stream = 0;
  uint64_t size = 1000;
  uint64_t rate = 1000;
  Duration duration = 5s;
  Duration timeout = 60s;
};

// In bytes of the middleware's log, so without the headers of packets.
struct Sent {
  uint64_t fresh = 0;
  uint64_t repairs = 0;
};

// Says `ready`, calls `step` with the time since the file appeared, and prints `report` once the duration is over. It
// then goes on until it is stopped, so that the other ends measure under the same load.
void run_end(const Feed& feed, auto& end, auto&& step, auto&& report) {
  // Many ends share few cores. Sleeping would lengthen the round trip, and so slow whichever has the smaller window.
  const auto work = [&](bool stepped) {
    if (!end.work() && !stepped) ::sched_yield();
  };
  std::cerr << "ready\n";
  while (!std::filesystem::exists(feed.go) && !cli::should_stop()) work(false);
  const Instant start = Clock::now();
  for (bool reported = false; !cli::should_stop();) {
    const Duration elapsed = Clock::now() - start;
    if (elapsed >= feed.duration && !std::exchange(reported, true)) std::cout << report() << '\n' << std::flush;
    work(step(elapsed));
  }
}

template <typename Source>
void publish(const Feed& feed) {
  constexpr uint64_t kLongestBurst = 16;
  Source source{feed};
  while (!source.is_connected() && !cli::should_stop()) {
    if (!source.work()) std::this_thread::sleep_for(1ms);
  }
  Pattern pattern;
  uint64_t next = 0;
  const auto step = [&](Duration elapsed) {
    const uint64_t first = next;
    const uint64_t due = std::min(feed.rate * (elapsed / 1us) / 1'000'000, first + kLongestBurst);
    while (next < due && source.send(pattern.write({Stamp::kCount, next, feed.stream}, feed.size), next + 1 < due))
      ++next;
    return next > first;
  };
  run_end(feed, source, step, [&] {
    const Sent sent = source.sent();
    return nlohmann::json{{"fresh", sent.fresh}, {"repairs", sent.repairs}};
  });
}

template <typename Sink>
void subscribe(const Feed& feed) {
  Sink sink{feed};
  Pattern pattern;
  std::vector<uint64_t> delivered(feed.streams);
  std::vector<uint64_t> next(feed.streams);
  uint64_t lost = 0;
  const auto step = [&](Duration) {
    bool any = false;
    sink.poll([&](Bytes message) {
      const Stamp stamp = pattern.read(message);
      uint64_t& expected = next.at(stamp.value);
      if (stamp.number < expected) throw std::runtime_error{"a message was repeated"};
      lost += stamp.number - std::exchange(expected, stamp.number + 1);
      ++delivered[stamp.value];
      any = true;
    });
    return any;
  };
  run_end(feed, sink, step, [&] { return nlohmann::json{{"delivered", delivered}, {"lost", lost}}; });
}

// The `main` of such a program.
template <typename Source, typename Sink>
int drive_feed(const std::string& name, const std::vector<std::string>& args) {
  try {
    Feed feed;
    cli::CommandLine line{name, "Publishes or counts a one-way feed.", name + " WHERE GO --subscribe 1"};
    feed.bind(line);
    if (!line.parse(args)) return cli::kDone;
    cli::catch_signals();
    cli::stop_after(feed.timeout);
    feed.streams == 0 ? publish<Source>(feed) : subscribe<Sink>(feed);
    return cli::kDone;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return cli::kFailed;
  }
}

}  // namespace fanfare::bench
