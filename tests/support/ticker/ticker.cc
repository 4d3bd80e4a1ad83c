// ticker CONFIG pub|sub|extras TOPIC, until it is killed.
//   pub     publishes a message each millisecond.
//   sub     sleeps in `wait`, and prints each event after the monotonic clock's nanoseconds.
//   extras  publishes three messages with origin times, and drops two before the last. It then closes and exits.
#include <fanfare/fanfare.h>

#include <iostream>
#include <thread>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void publish(fanfare::Publisher publisher) {
  while (publisher.publish("tick", fanfare::kNever) == fanfare::Status::kOk) std::this_thread::sleep_for(1ms);
}

void listen(fanfare::Subscriber subscriber) {
  const auto on_event = [](const fanfare::Event& event) {
    const auto now = Clock::now().time_since_epoch() / 1ns;
    std::cerr << std::to_string(now) + ' ' + to_string(event) + '\n';
  };
  while (subscriber.wait(fanfare::kNever)) subscriber.poll([](const fanfare::Message&) {}, on_event);
}

bool publish_extras(fanfare::Publisher publisher) {
  const auto info = fanfare::MessageInfo{}.set_origin_time(std::chrono::system_clock::now());
  const auto sends = [&](const char* text) { return publisher.publish(text, info) == fanfare::Status::kOk; };
  return publisher.wait_for_subscribers(1, 60s) && sends("one") && sends("two") &&
         publisher.report_dropped(2) == fanfare::Status::kOk && sends("five") && publisher.close(60s).all_sent;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  fanfare::Node node{fanfare::Config::load(argv[1])};
  const std::string_view role = argv[2];
  if (role == "extras") return publish_extras(node.publisher(argv[3])) ? 0 : 1;
  role == "pub" ? publish(node.publisher(argv[3])) : listen(node.subscriber(argv[3]));
  return 1;
}
