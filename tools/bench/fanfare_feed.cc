// Fanfare's ends of a feed. WHERE is a configuration file, which sets `threading: caller`.
#include <fanfare/fanfare.h>

#include "tools/bench/feed.h"

namespace fanfare::bench {
namespace {

class Source {
 public:
  explicit Source(const Feed& feed)
      : node_(Config::load(feed.where)), publisher_(node_.publisher("feed." + std::to_string(feed.stream))) {}

  bool work() { return node_.poll(); }
  bool is_connected() const { return publisher_.subscriber_count() > 0; }
  Sent sent() const { return {node_.counter("data_sent_bytes"), node_.counter("repair_sent_bytes")}; }

  bool send(Bytes message, bool more) {
    return publisher_.publish(message, more ? Send::kMore : Send::kNow) == Status::kOk;
  }

 private:
  Node node_;
  Publisher publisher_;
};

class Sink {
 public:
  explicit Sink(const Feed& feed) : node_(Config::load(feed.where)), subscriber_(node_.subscriber("feed.*")) {}

  bool work() { return node_.poll(); }

  void poll(auto&& on_message) {
    subscriber_.poll([&](const Message& message) { on_message(message.bytes()); });
  }

 private:
  Node node_;
  Subscriber subscriber_;
};

}  // namespace
}  // namespace fanfare::bench

int main(int argc, char** argv) {
  namespace bench = fanfare::bench;
  return bench::drive_feed<bench::Source, bench::Sink>("fanfare_feed", {argv + 1, argv + argc});
}
