// Real nodes in one process, on loopback, in a domain of their own.
#pragma once

#include <fanfare/fanfare.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace fanfare::test {

using namespace std::chrono_literals;
using Texts = std::vector<std::string>;

// Reached only when a test fails.
inline constexpr std::chrono::seconds kPatience{30};

inline bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

// A subscriber, and all that it has been told.
struct Listener {
  struct Told {
    Event event;  // Without its views.
    std::string channel;
    std::string text;
  };

  void poll() {
    const auto on_message = [this](const Message& message) {
      topics.emplace_back(message.topic());
      texts.emplace_back(message.text());
      sequences.push_back(message.sequence());
      streams.push_back(message.stream());
      send_times.push_back(message.send_time());
    };
    const auto on_event = [this](const Event& event) {
      events.push_back({event, std::string{event.channel}, std::string{event.text}});
    };
    subscriber.poll(on_message, on_event);
  }

  bool poll_until(const std::function<bool()>& done) {
    return eventually([&] {
      poll();
      return done();
    });
  }

  bool await_messages(size_t count) {
    return poll_until([&] { return texts.size() >= count; });
  }

  bool await_events(EventKind kind, size_t count = 1) {
    return poll_until([&] { return told(kind).size() >= count; });
  }

  std::vector<Told> told(EventKind kind) const {
    std::vector<Told> some = events;
    std::erase_if(some, [kind](const Told& one) { return one.event.kind != kind; });
    return some;
  }

  Subscriber subscriber;
  Texts topics;
  Texts texts;
  std::vector<uint64_t> sequences;
  std::vector<uint64_t> streams;
  std::vector<std::optional<std::chrono::system_clock::time_point>> send_times;
  std::vector<Told> events;
};

class Bus : public testing::Test {
 protected:
  virtual bool shares_memory() const { return true; }

  Config config(const std::string& yaml) const {
    Config parsed = Config::parse("domain: " + domain_ + "\n" + yaml);
    parsed.shared_memory = shares_memory();
    return parsed;
  }

 private:
  std::string domain_ = "test-" + std::to_string(std::random_device{}());
};

// Runs each test twice, because both paths make the same promise.
class EitherPath : public Bus, public testing::WithParamInterface<bool> {
 protected:
  bool shares_memory() const override { return GetParam(); }
};

inline std::string path_name(const testing::TestParamInfo<bool>& path) { return path.param ? "SharedMemory" : "Udp"; }

}  // namespace fanfare::test
