// A program written against release 1.0, for a host with eth0 and eth1. Its settings are in heap blocks of exactly
// their size, so AddressSanitizer sees a library that takes them to be larger.
namespace fanfare {
struct Config;
struct RailConfig;
struct TopicConfig;
struct SubscriberOptions;
}  // namespace fanfare

#include <fanfare/fanfare.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#define REQUIRE(...) require((__VA_ARGS__), __LINE__, #__VA_ARGS__)

namespace {

using namespace std::chrono_literals;

constexpr const char* kSettings = R"(
shared_memory: false
rails: [{interface: eth0}, {interface: eth1, packet_size: 1200}]
topics:
  orders: {buffer: 1MiB}
  md.*: {channels: 2, buffer: 2MiB, timestamps: true}
  camera: {buffer: 4MiB, slow_subscriber: skip}
)";

void require(bool holds, int line, const char* condition) {
  if (holds) return;
  std::cerr << "line " << line << ": " << condition << '\n';
  std::_Exit(1);
}

// Calls the constructor's second symbol, which is for a base class.
struct Gateway : fanfare::Node {
  explicit Gateway(const fanfare::Config& config) : Node(config) {}
};

std::unique_ptr<fanfare::Config> settings_in_code() {
  auto config = std::make_unique<fanfare::Config>();
  config->shared_memory = false;
  config->rails = {{fanfare::TransportKind::kUdp, "eth0"}, {.interface = "eth1", .packet_size = 1200}};
  config->topics = {{"orders", std::nullopt, std::nullopt, 1 << 20},
                    {.pattern = "md.*", .channels = 2, .buffer = 2 << 20, .timestamps = true},
                    {.pattern = "camera", .buffer = 4 << 20, .slow_subscriber = fanfare::SlowSubscriber::kSkip}};
  return config;
}

std::string refusal(const fanfare::Config& config) {
  try {
    config.validate();
  } catch (const fanfare::ConfigError& error) {
    return error.what();
  }
  return "accepted";
}

void validate_the_last_entries() {
  const std::unique_ptr<fanfare::Config> config = settings_in_code();
  REQUIRE(refusal(*config) == "accepted");
  config->topics.back().channels = 0;
  REQUIRE(refusal(*config).starts_with(R"(topics["camera"].channels)"));
  config->rails.back().queues = {-1};
  REQUIRE(refusal(*config).starts_with("rails[1].queues"));
}

bool sent_on_rail(const fanfare::Node& node, int rail) {
  for (const fanfare::CounterValue& counter : node.counters()) {
    if (counter.name == "data_packets_sent" && counter.rail == rail && counter.value > 0) return true;
  }
  return false;
}

void exchange(fanfare::Node& node, const std::string& topic, size_t buffer) {
  using Options = fanfare::SubscriberOptions;
  const auto observing = std::make_unique<Options>(Options{.observe = true});
  const auto from_oldest = std::make_unique<Options>(Options{fanfare::From::kOldest, false});
  const fanfare::Subscriber observer = node.subscriber(topic, *observing);
  fanfare::Subscriber subscriber = node.subscriber(topic, *from_oldest);
  fanfare::Publisher publisher = node.publisher(topic);
  REQUIRE(publisher.max_message_size() == buffer / 4 && publisher.wait_for_subscribers(1, 30s));

  const std::string sent = topic + std::string(5000, '.');
  REQUIRE(publisher.publish(sent) == fanfare::Status::kOk);
  const auto on_message = [&](const fanfare::Message& message) {
    REQUIRE(message.topic() == topic && message.text() == sent && message.sequence() == 1);
    REQUIRE(message.send_time().has_value() == topic.starts_with("md."));
  };
  std::vector<fanfare::Event> events;
  while (subscriber.poll(on_message, [&](const fanfare::Event& event) { events.push_back(event); }) == 0) {
    REQUIRE(subscriber.wait(30s));
  }
  REQUIRE(!events.empty());

  const fanfare::DrainResult drain = publisher.close(30s);
  REQUIRE(drain.ok() && drain.complete == 1);
  REQUIRE(sent_on_rail(node, 0) && sent_on_rail(node, 1));
}

void exchange_on_every_topic(fanfare::Node& node) {
  exchange(node, "orders", 1 << 20);
  exchange(node, "md.eq", 2 << 20);
  exchange(node, "camera", 4 << 20);
}

}  // namespace

int main() {
  validate_the_last_entries();
  {
    Gateway gateway{*settings_in_code()};
    exchange_on_every_topic(gateway);
  }
  const fanfare::Config parsed = fanfare::Config::parse(kSettings);
  REQUIRE(parsed.rails.at(1).packet_size == 1200U && parsed.topics.at(2).pattern == "camera");
  fanfare::Node node{*std::make_unique<fanfare::Config>(parsed)};
  exchange_on_every_topic(node);
  std::cout << "ok\n";
}
