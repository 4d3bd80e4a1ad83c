// Usage: forker CONFIG ROLE WAY. Makes a node, and then a child in one of several ways.
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <thread>

#include "tests/system/host/program.h"

namespace fanfare::test {
namespace {

constexpr int kMessages = 100;

std::string config_path;
std::string way;

pid_t spawn() {
  if (way == "fork") return ::fork();
  if (way == "_Fork") return ::_Fork();
  if (way == "daemon") {
    const pid_t middle = ::fork();
    if (middle != 0) return middle;
    const pid_t last = ::fork();
    if (last == 0) return 0;
    int status = 1;
    ::waitpid(last, &status, 0);
    ::_exit(status == 0 ? 0 : 1);
  }
  const long flags = way == "same-pid" ? CLONE_NEWPID : way == "shared-files" ? CLONE_FILES : 0;
  const pid_t parent = ::getpid();
  const auto child = static_cast<pid_t>(::syscall(SYS_clone, flags | SIGCHLD, 0L, 0L, 0L, 0L));
  if (child == 0 && way == "same-pid") REQUIRE(::getpid() == parent);
  return child;
}

void require_success(pid_t child) {
  int status = -1;
  REQUIRE(::waitpid(child, &status, 0) == child && status == 0);
}

bool blames_fork(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return std::string_view{error.what()}.find("inherited through fork") != std::string_view::npos;
  }
  return false;
}

struct CHandles {
  CHandles() {
    REQUIRE(fanfare_node_open_file(config_path.c_str(), nullptr, nullptr, &node, nullptr) == FANFARE_OK);
    REQUIRE(fanfare_subscriber_open(node, "c", 0, &subscriber, nullptr) == FANFARE_OK);
    REQUIRE(fanfare_publisher_open(node, "c", &publisher, nullptr) == FANFARE_OK);
    REQUIRE(fanfare_publisher_topic(publisher, nullptr, &topic, nullptr) == FANFARE_OK);
    REQUIRE(fanfare_topic_loan(topic, 1, 0, &loan) == FANFARE_OK);
    *static_cast<char*>(loan) = 'p';
  }

  ~CHandles() {
    fanfare_publisher_destroy(publisher);
    fanfare_subscriber_destroy(subscriber);
    fanfare_node_destroy(node);
  }

  static void keep(void* text, const fanfare_message* message) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(message->data), message->size);
  }

  void require_inert() const {
    fanfare_error error{};
    fanfare_publisher* another = nullptr;
    REQUIRE(fanfare_publisher_open(node, "d", &another, &error) == FANFARE_FAILED && another == nullptr);
    REQUIRE(std::string_view{error.message}.find("inherited through fork") != std::string_view::npos);
    REQUIRE(fanfare_subscriber_subscribe(subscriber, "d", nullptr) == FANFARE_FAILED);
    *static_cast<char*>(loan) = 'c';
    void* data = nullptr;
    for (const fanfare_status status :
         {fanfare_topic_publish_loan(topic, 1, 0), fanfare_topic_publish(topic, "c", 1, FANFARE_FOREVER, 0),
          fanfare_topic_loan(topic, 1, FANFARE_FOREVER, &data), fanfare_node_poll(node, nullptr),
          fanfare_publisher_wait_for_subscribers(publisher, 9, FANFARE_FOREVER),
          fanfare_publisher_poll(
              publisher, [](void*, const fanfare_event*) {}, nullptr),
          fanfare_publisher_drain(publisher), fanfare_publisher_close(publisher, FANFARE_FOREVER, nullptr),
          fanfare_subscriber_poll(subscriber, keep, nullptr, nullptr, 1, nullptr),
          fanfare_subscriber_wait(subscriber, FANFARE_FOREVER), fanfare_subscriber_unsubscribe(subscriber, "c"),
          fanfare_subscriber_jump_to_newest(subscriber, nullptr)}) {
      REQUIRE(status == FANFARE_CLOSED);
    }
    REQUIRE(fanfare_subscriber_descriptor(subscriber) == -1 && !fanfare_subscriber_arm(subscriber));
  }

  void require_whole() const {
    REQUIRE(fanfare_topic_publish_loan(topic, 1, 0) == FANFARE_OK);
    std::string text;
    while (text.empty()) {
      REQUIRE(fanfare_subscriber_wait(subscriber, FANFARE_FOREVER) == FANFARE_OK);
      REQUIRE(fanfare_subscriber_poll(subscriber, keep, nullptr, &text, 9, nullptr) == FANFARE_OK);
    }
    REQUIRE(text == "p");
  }

  fanfare_node* node = nullptr;
  fanfare_publisher* publisher = nullptr;
  fanfare_subscriber* subscriber = nullptr;
  fanfare_topic* topic = nullptr;
  void* loan = nullptr;
};

void require_inert(Node& node, Publisher& publisher, Subscriber& subscriber, Loan& loan) {
  // A child that skipped the fork handlers gets pages of its own at its first call.
  if (way != "fork" && way != "daemon") REQUIRE(publisher.subscriber_count() == 0);
  std::ranges::fill(loan.bytes(), std::byte{'!'});
  REQUIRE(loan.publish() == Status::kClosed);
  REQUIRE(publisher.publish("child") == Status::kClosed && publisher.publish("child", kNever) == Status::kClosed);
  REQUIRE(publisher.loan(8, kNever).status() == Status::kClosed);
  REQUIRE(!publisher.wait_for_subscribers(9, kNever) && publisher.poll([](const Event&) {}) == 0);
  REQUIRE(publisher.drain() && !publisher.close(kNever).ok());
  REQUIRE(blames_fork([&] { publisher.topic("t"); }) && blames_fork([&] { subscriber.subscribe("u"); }));
  REQUIRE(blames_fork([&] { node.publisher("u"); }) && blames_fork([&] { node.subscriber("u"); }));
  REQUIRE(blames_fork([&] { node.counters(); }) && blames_fork([&] { node.counter("naks_sent"); }));
  REQUIRE(!node.poll() && !subscriber.wait(kNever) && !subscriber.arm() && subscriber.descriptor() == -1);
  REQUIRE(!subscriber.unsubscribe("t") && subscriber.jump_to_newest() == 0);
  int refusals = 0;
  const auto count = [&](const Event& event) { refusals += event.kind == EventKind::kStreamRefused ? 1 : 0; };
  for (int i = 0; i < 2; ++i) REQUIRE(subscriber.poll([](const Message&) {}, count) == 0);
  REQUIRE(refusals == 1);
}

// Publishes 0 to 99 on `t`, with two children in the middle: one that only exits, and one that tries every call.
void publish_across_children() {
  // Static, so that `exit` destroys them.
  static Node node{Config::load(config_path), print_log};
  static Subscriber subscriber = node.subscriber("t");
  static Publisher publisher = node.publisher("t");
  static const CHandles kC;
  REQUIRE(publisher.wait_for_subscribers(3, kPatience));
  for (int n = 0; n < 50; ++n) REQUIRE(publisher.publish(std::to_string(n), kPatience) == Status::kOk);
  static Loan loan = publisher.loan(2, kPatience);
  std::ranges::copy(std::as_bytes(std::span{"50", 2}), loan.bytes().begin());

  // This thread holds the node's lock nearly all the time.
  std::atomic<int> reads{0};
  std::jthread reader{[&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++reads) node.counters();
  }};
  while (reads == 0) std::this_thread::yield();
  for (const bool calls : {false, true}) {
    const pid_t child = spawn();
    if (child == 0) {
      if (calls) require_inert(node, publisher, subscriber, loan);
      if (calls) kC.require_inert();
      std::exit(0);
    }
    require_success(child);
  }
  reader = {};

  REQUIRE(loan.publish() == Status::kOk);
  for (int n = 51; n < kMessages; ++n) REQUIRE(publisher.publish(std::to_string(n), kPatience) == Status::kOk);
  for (int next = 0; next < kMessages && subscriber.wait(kPatience);) {
    subscriber.poll([&](const Message& message) { REQUIRE(message.text() == std::to_string(next++)); });
  }
  const DrainResult result = publisher.close(kPatience);
  say("complete " + std::to_string(result.complete) + ", lost " + std::to_string(result.lost) + ", evicted " +
      std::to_string(result.evicted) + ", behind " + std::to_string(result.behind));
  REQUIRE(result.ok() && result.complete == 3);
  kC.require_whole();
}

// Forks in the handler of the first of many waiting messages, and of the first event.
void fork_in_handlers() {
  Node node{Config::load(config_path)};
  Subscriber subscriber = node.subscriber("t");
  Publisher publisher = node.publisher("t");
  for (int n = 0; n < kMessages; ++n) REQUIRE(publisher.publish(std::to_string(n), kPatience) == Status::kOk);
  bool is_child = false;
  const auto fork_here = [&] {
    const pid_t child = spawn();
    is_child = child == 0;
    if (!is_child) require_success(child);
  };
  int next = 0;
  while (next < kMessages && subscriber.wait(kPatience)) {
    subscriber.poll(
        [&](const Message& message) {
          REQUIRE(!is_child && message.text() == std::to_string(next));
          if (next++ == 0) fork_here();
        },
        [&](const Event&) {
          REQUIRE(!is_child);
          if (next == 0) fork_here();
        });
    if (is_child) return;
  }
  REQUIRE(next == kMessages && publisher.close(kPatience).complete == 1);
}

// The child is a copy of the control thread, and ends when the handler returns.
void fork_in_log_handler() {
  std::atomic<pid_t> child{0};
  Node node{Config::load(config_path), [&](LogLevel, std::string_view) {
              if (child == 0) child = spawn();
            }};
  Subscriber subscriber = node.subscriber("t");
  Publisher publisher = node.publisher("t");
  REQUIRE(publisher.publish("one") == Status::kOk && publisher.wait_for_subscribers(1, kPatience));
  while (child == 0) std::this_thread::yield();
  require_success(child);
}

// Publishes on `out`, and subscribes to `in` without reading. The test kills it. On its cue, the child then publishes
// on `heir`, from a node with the same ports.
void leave_a_child() {
  block_cues();
  Node node{Config::load(config_path)};
  const Subscriber subscriber = node.subscriber("in");
  Publisher publisher = node.publisher("out");
  REQUIRE(publisher.wait_for_subscribers(2, kPatience) && publisher.publish("last") == Status::kOk);
  await_cue();
  if (spawn() != 0) await_cue();
  say("child " + std::to_string(::getpid()));
  await_cue();
  Node own{Config::load(config_path)};
  Publisher heir = own.publisher("heir");
  REQUIRE(heir.wait_for_subscribers(1, kPatience) && heir.publish("mine") == Status::kOk && heir.close().ok());
}

}  // namespace
}  // namespace fanfare::test

int main(int argc, char** argv) {
  namespace test = fanfare::test;
  REQUIRE(argc == 4);
  test::config_path = argv[1];
  test::way = argv[3];
  const std::string_view role = argv[2];
  if (role == "publish") test::publish_across_children();
  if (role == "handlers") test::fork_in_handlers();
  if (role == "log-handler") test::fork_in_log_handler();
  if (role == "leave") test::leave_a_child();
}
