// takes_rail_out CONFIG pub|sub: publishes its input's lines on the topic t, or prints that topic's messages. While
// they flow, it takes rail 0 out of service and then says "out". Exits with 1 after any loss.
#include <fanfare/fanfare.h>

#include <iostream>
#include <thread>

namespace {

using namespace std::chrono_literals;

constexpr uint64_t kMessagesBefore = 100;

std::jthread take_rail_out(fanfare::Node& node) {
  return std::jthread{[&node] {
    node.take_rail_out(0);
    std::cerr << "out\n";
  }};
}

bool publish(fanfare::Node& node) {
  fanfare::Publisher publisher = node.publisher("t");
  if (!publisher.wait_for_subscribers(1, 60s)) return false;
  std::jthread maintenance;
  uint64_t count = 0;
  for (std::string line; std::getline(std::cin, line); std::this_thread::sleep_for(1ms)) {
    if (publisher.publish(line, 60s) != fanfare::Status::kOk) return false;
    if (++count == kMessagesBefore) maintenance = take_rail_out(node);
  }
  return publisher.close(60s).ok();
}

bool subscribe(fanfare::Node& node) {
  fanfare::Subscriber subscriber = node.subscriber("t");
  std::jthread maintenance;
  bool ended = false;
  bool lost = false;
  const auto on_message = [&](const fanfare::Message& message) {
    std::cout << message.text() << '\n' << std::flush;
    if (message.sequence() == kMessagesBefore) maintenance = take_rail_out(node);
  };
  const auto on_event = [&](const fanfare::Event& event) {
    ended |= event.kind == fanfare::EventKind::kStreamEnded;
    lost |= event.kind == fanfare::EventKind::kLoss;
  };
  while (!ended && subscriber.wait(60s)) subscriber.poll(on_message, on_event);
  return ended && !lost;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  fanfare::Node node{fanfare::Config::load(argv[1])};
  return (std::string_view{argv[2]} == "pub" ? publish(node) : subscribe(node)) ? 0 : 1;
}
