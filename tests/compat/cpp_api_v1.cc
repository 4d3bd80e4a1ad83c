// A program written against version 1 of the C++ API. It takes the path of every_key_v1.yaml.
#include <fanfare/fanfare.h>

#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

#define REQUIRE(...) require((__VA_ARGS__), __LINE__, #__VA_ARGS__)

namespace {

using namespace std::chrono_literals;
using fanfare::EventKind;
using fanfare::Status;

void require(bool holds, int line, const char* condition) {
  if (holds) return;
  std::cerr << "line " << line << ": " << condition << '\n';
  std::_Exit(1);
}

void read_node_settings(const fanfare::Config& config) {
  REQUIRE(config.domain == "compat" && config.name == "gateway");
  REQUIRE(config.groups == 64 && config.group_base == "239.10.0.0" && config.qkey == 0x11223344);
  REQUIRE(config.redundancy == fanfare::Redundancy::kFailover && config.threading == fanfare::Threading::kDedicated);
  REQUIRE(config.idle == fanfare::Idle::kSpin && config.housekeeping_cpus == std::vector{0, 1});
  REQUIRE(config.memory_limit == uint64_t{2} << 30 && config.metrics.listen == "127.0.0.1:9464");
  REQUIRE(!config.shared_memory && config.shared_memory_directory == "/dev/shm/compat");
  REQUIRE(config.shared_memory_group == "trading");
}

void read_rails(const std::vector<fanfare::RailConfig>& rails) {
  const fanfare::RailConfig &verbs = rails.at(0), &udp = rails.at(1), &xdp = rails.at(2);
  REQUIRE(verbs.transport == fanfare::TransportKind::kVerbs && verbs.join == fanfare::JoinMethod::kDirect);
  REQUIRE(verbs.device == "mlx5_0" && verbs.port == 2 && verbs.pkey == 0x8001 && verbs.service_level == 3);
  REQUIRE(verbs.gid_index == 1 && verbs.receive_queue == 512 && verbs.cpu == 2 && verbs.packet_size == 2048U);
  REQUIRE(verbs.traffic_class == 106 && verbs.hop_limit == 4);
  REQUIRE(udp.transport == fanfare::TransportKind::kUdp && udp.subnet == "10.2.0.0/24" && udp.udp_port == 17400);
  REQUIRE(udp.socket_buffer == 1 << 20 && !udp.send_offload && !udp.receive_offload);
  REQUIRE(xdp.transport == fanfare::TransportKind::kXdp && xdp.interface == "eth1");
  REQUIRE(xdp.xdp_mode == fanfare::XdpMode::kGeneric && xdp.queues == std::vector{0, 1});
}

void read_topics(const std::vector<fanfare::TopicConfig>& topics) {
  const fanfare::TopicConfig &quotes = topics.at(0), &orders = topics.at(1), &camera = topics.at(2);
  REQUIRE(quotes.pattern == "md.eq.*" && quotes.channels == 8U && quotes.timestamps && quotes.type == "Quote");
  REQUIRE(quotes.slow_subscriber == fanfare::SlowSubscriber::kSkip && quotes.lifespan == fanfare::kNever);
  REQUIRE(orders.group == 5U && orders.evict_after == 2s && orders.repair_budget == 64 << 20);
  REQUIRE(camera.buffer == 32U << 20 && camera.lifespan == 30ms && camera.rate_limit == 400U << 20);
  REQUIRE(camera.priority == fanfare::Priority::kLow && topics.at(3).delivery == fanfare::Delivery::kBestEffort);
}

void catch_errors() {
  try {
    fanfare::Config::parse("groups: many", "inline.yaml");
    REQUIRE(false);
  } catch (const fanfare::ConfigError& error) {
    REQUIRE(std::string{static_cast<const fanfare::Error&>(error).what()}.starts_with("inline.yaml:1"));
  }
}

void publish_and_receive() {
  fanfare::Config config;
  config.topics.push_back({.pattern = "md.*", .channels = 1, .timestamps = true});
  config.validate();
  fanfare::Node node{config, [](fanfare::LogLevel, std::string_view) {}};
  fanfare::Subscriber subscriber = node.subscriber("md.a", {.from = fanfare::From::kOldest, .observe = false});
  subscriber.subscribe("md.b");
  fanfare::Publisher publisher = node.publisher("md.*");
  const fanfare::Topic a = publisher.topic("md.a");
  REQUIRE(a.name() == "md.a" && a.max_message_size() == 2 << 20);
  REQUIRE(publisher.wait_for_subscribers(1, 20s) && publisher.subscriber_count() == 1);

  REQUIRE(publisher.publish("whose?") == Status::kNeedsTopic);
  REQUIRE(a.publish("text", fanfare::Send::kMore) == Status::kOk);
  REQUIRE(publisher.topic("md.b").publish(std::as_bytes(std::span{"bytes", 5}), 1s) == Status::kOk);
  fanfare::Loan loan = a.loan(16);
  REQUIRE(loan && a.loan(1).status() == Status::kLoanOpen);
  std::memcpy(loan.bytes().data(), "loan", sizeof "loan");
  loan.shrink(4);
  REQUIRE(loan.publish() == Status::kOk);

  std::string seen;
  auto on_message = [&](const fanfare::Message& message) {
    REQUIRE(message.stream() != 0 && message.send_time().has_value() && !message.bytes().empty());
    seen += std::to_string(message.sequence()) + " " + std::string{message.topic()} + " " +
            std::string{message.text()} + ";";
  };
  auto on_event = [&](const fanfare::Event& event) {
    REQUIRE(!to_string(event).empty() && event.cause == fanfare::LossCause::kNone);
    if (event.kind == EventKind::kStreamStarted) seen += "start " + std::to_string(event.sequence) + ";";
    if (event.kind == EventKind::kStreamEnded) seen += "end " + std::to_string(event.sequence) + ";";
  };
  auto receive_until = [&](std::string_view ending) {
    while (!seen.ends_with(ending)) {
      REQUIRE(subscriber.wait(20s));
      subscriber.poll(on_message, on_event, 2);
    }
  };
  receive_until("loan;");
  const fanfare::DrainResult drain = publisher.close(20s);
  REQUIRE(drain.ok() && drain.complete == 1 && publisher.drain() && a.publish("late") == Status::kClosed);
  receive_until("end 4;");
  REQUIRE(seen == "start 1;1 md.a text;2 md.b bytes;3 md.a loan;end 4;");

  REQUIRE(publisher.poll([](const fanfare::Event&) {}) >= 1);
  REQUIRE(subscriber.jump_to_newest() == 0 && subscriber.descriptor() >= 0 && subscriber.unsubscribe("md.b"));
  REQUIRE(node.counter("messages_published") == 3 && !node.counters().empty() && !node.poll());
}

}  // namespace

int main(int, char** argv) {
  const fanfare::Config config = fanfare::Config::load(argv[1]);
  read_node_settings(config);
  read_rails(config.rails);
  read_topics(config.topics);
  catch_errors();
  publish_and_receive();
  for (const fanfare::DevicePort& port : fanfare::devices()) REQUIRE(!port.device.empty());
  std::cout << "ok\n";
}
