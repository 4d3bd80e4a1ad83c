// Measures Aeron as `fanfare bench` measures Fanfare, or after the word `feed` is one end of a feed.
// `tools/dev compare` builds this only when it is given an installed Aeron.
#include "tools/bench/peers/aeron_client.h"
#include "tools/bench/peers/aeron_feed.h"
#include "tools/bench/peers/driver.h"

namespace fanfare::bench {
namespace {

class Aeron {
 public:
  static constexpr bool kReliable = true;

  // `where` is "ipc", for which the server's driver serves both sides, or this host's address.
  Aeron(const std::string& where, bool server) : ipc_(where == "ipc"), client_(server || !ipc_) {
    const auto channel = [&](bool of_server) {
      const std::string group = of_server ? "239.255.2.1:40456" : "239.255.2.3:40457";
      return ipc_ ? "aeron:ipc" : "aeron:udp?endpoint=" + group + "|interface=" + where + "|fc=min";
    };
    subscription_ = client_.subscribe(channel(!server), server ? 1 : 2);
    publication_ = client_.publish(channel(server), server ? 2 : 1);
  }

  bool send(Bytes message, bool more) {
    const bool taken = offer(publication_, message);
    if (!taken) {
      client_.conduct();
    } else if (!more && !ipc_) {
      client_.drive();
    }
    return taken;
  }

  void poll(auto&& on_message) {
    // Over IPC the driver moves no data, so it need not be in the loop.
    if (++polls_ % 256 == 0) {
      client_.conduct();
    } else if (!ipc_) {
      client_.drive();
    }
    take(subscription_, on_message);
  }

 private:
  bool ipc_;
  AeronClient client_;
  uint64_t polls_ = 0;
  aeron_subscription_t* subscription_ = nullptr;
  aeron_exclusive_publication_t* publication_ = nullptr;
};

}  // namespace
}  // namespace fanfare::bench

int main(int argc, char** argv) {
  namespace bench = fanfare::bench;
  if (argc > 1 && std::string_view{argv[1]} == "feed")
    return bench::drive_feed<bench::AeronSource, bench::AeronSink>("aeron feed", {argv + 2, argv + argc});
  return bench::drive<bench::Aeron>("aeron", argc, argv);
}
