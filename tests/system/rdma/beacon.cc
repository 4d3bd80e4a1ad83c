// Run on two hosts, with a configuration in YAML as the argument. Each multicasts a call and answers the other's by
// unicast, and tells on standard error of link events and of the first answer after each time that its rail came up.
#include <poll.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <random>
#include <utility>

#include "transport/verbs/open.h"

namespace fanfare {
namespace {

using namespace std::chrono_literals;

constexpr Group kGroup{1, 0xefc3'f101, 0};

struct Call {
  uint32_t caller = 0;
  uint32_t life = 0;  // How often the caller's rail had come up.
  uint32_t is_answer = 0;
};

class Beacon {
 public:
  explicit Beacon(const Config& config) : rail_(open_verbs_transport(config, config.rails.at(0))) {
    rail_->set_membership(kGroup, Membership::kReceive);
  }

  void step() {
    std::vector<LinkEvent> events;
    rail_->maintain(Clock::now(), events);
    for (const LinkEvent& event : events) tell(event);
    if (Clock::now() >= next_call_ && rail_->can_send(kGroup.index)) {
      send(mine_, nullptr);
      next_call_ = Clock::now() + 20ms;
    }
    for (const Incoming& datagram : rail_->receive()) hear(datagram);
    std::array watched{pollfd{rail_->receive_descriptor(), POLLIN}, pollfd{rail_->control_descriptor(), POLLIN}};
    if (rail_->arm()) poll(watched.data(), watched.size(), 20);
  }

 private:
  void tell(const LinkEvent& event) {
    constexpr std::array kKinds{"up", "down", "join failed", "key mismatch", "note"};
    std::cerr << std::string{kKinds.at(static_cast<size_t>(event.kind))} + ": " + event.text + "\n";
    if (event.kind == LinkEvent::Kind::kUp) ++mine_.life;
  }

  void send(const Call& call, const PeerAddress* peer) {
    const Outgoing datagram{peer, kGroup.index, std::as_bytes(std::span{&call, 1}), {}};
    rail_->send({&datagram, 1});
  }

  void hear(const Incoming& datagram) {
    Call call;
    if (datagram.bytes.size() != sizeof call) return;
    std::copy(datagram.bytes.begin(), datagram.bytes.end(), reinterpret_cast<std::byte*>(&call));
    if (call.caller != mine_.caller) {
      call.is_answer = 1;
      send(call, &datagram.from);
    } else if (call.is_answer != 0 && call.life == mine_.life && std::exchange(answered_, call.life) != call.life) {
      const auto descriptors = std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
      std::cerr << "answered, with " + std::to_string(descriptors) + " descriptors\n";
    }
  }

  std::unique_ptr<Transport> rail_;
  Call mine_{.caller = std::random_device{}(), .life = 1};
  uint32_t answered_ = 0;
  Instant next_call_;
};

}  // namespace
}  // namespace fanfare

int main(int /*argc*/, char** argv) try {
  alarm(600);
  fanfare::Beacon beacon{fanfare::Config::parse(argv[1])};
  while (true) beacon.step();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
