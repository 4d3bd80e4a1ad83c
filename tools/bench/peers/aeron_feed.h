// Aeron's ends of a feed. WHERE is this host's address, then any parameters of the channel: "10.1.0.1|fc=min".
#pragma once

#include "tools/bench/feed.h"
#include "tools/bench/peers/aeron_client.h"

namespace fanfare::bench {

// A group for each stream, so that no driver reads another's traffic. Aeron takes the next address for control.
inline std::string feed_channel(const Feed& feed, uint64_t stream) {
  return "aeron:udp?endpoint=239.255.2." + std::to_string(2 * stream + 1) + ":" + std::to_string(40456 + stream) +
         "|interface=" + feed.where;
}

class AeronSource {
 public:
  explicit AeronSource(const Feed& feed) : publication_(client_.publish(feed_channel(feed, feed.stream), 1)) {}

  bool work() { return client_.conduct(); }
  bool is_connected() const { return aeron_exclusive_publication_is_connected(publication_); }
  bool send(Bytes message, bool /*more*/) { return offer(publication_, message); }

  Sent sent() {
    return {client_.counter(AERON_SYSTEM_COUNTER_ID_BYTES_SENT),
            client_.counter(AERON_SYSTEM_COUNTER_ID_RETRANSMITTED_BYTES)};
  }

 private:
  AeronClient client_;
  aeron_exclusive_publication_t* publication_;
};

class AeronSink {
 public:
  explicit AeronSink(const Feed& feed) {
    for (uint64_t stream = 0; stream < feed.streams; ++stream)
      subscriptions_.push_back(client_.subscribe(feed_channel(feed, stream), 1));
  }

  bool work() { return client_.conduct(); }

  void poll(auto&& on_message) {
    for (aeron_subscription_t* subscription : subscriptions_) take(subscription, on_message);
  }

 private:
  AeronClient client_;
  std::vector<aeron_subscription_t*> subscriptions_;
};

}  // namespace fanfare::bench
