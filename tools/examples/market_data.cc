// A market-data bus. A feed handler quotes 10,000 symbols over 8 channels. An index strategy takes them all and a pairs
// strategy takes two; each checks every quote, and that none is missing.
#include <fanfare/fanfare.h>

#include <thread>
#include <unordered_map>

#include "tools/examples/example.h"

namespace {

using namespace std::chrono_literals;
using example::kPatience;
using example::require;
using example::say;
using std::to_string;

constexpr size_t kQuoteBytes = 64;
constexpr auto kRoundTime = 25ms;

struct Session {
  uint64_t symbols = 10'000;
  uint64_t rounds = 40;
  uint64_t strategies = 2;
};

std::string symbol(uint64_t number) { return "md.eq.S" + to_string(number); }

void feed(const fanfare::Config& config, const Session& session) {
  fanfare::Node node{config, example::say_warnings};
  fanfare::Publisher quotes = node.publisher("md.eq.*");
  std::vector<fanfare::Topic> topics;
  for (uint64_t number = 0; number < session.symbols; ++number) topics.push_back(quotes.topic(symbol(number)));
  require(quotes.wait_for_subscribers(session.strategies, kPatience), "too few strategies came");

  // No strategy has heard of this channel, yet each gets its first message.
  fanfare::Publisher status = node.publisher("md.status.XNAS");
  require(status.publish("open"));
  require(status.wait_for_subscribers(session.strategies, kPatience), "a strategy never found the venue's status");

  const auto start = std::chrono::steady_clock::now();
  for (uint64_t round = 1; round <= session.rounds; ++round) {
    for (const fanfare::Topic& topic : topics) {
      fanfare::Loan quote = topic.loan(kQuoteBytes, kPatience);
      require(quote.status());
      example::fill(quote.bytes(), topic.name(), round);
      require(quote.publish());
    }
    std::this_thread::sleep_until(start + round * kRoundTime);
  }
  require(quotes.close(kPatience).ok(), "a strategy lacks quotes");
  require(status.publish("closed"));
  require(status.close(kPatience).ok(), "a strategy lacks the venue's status");
  say("feed: published " + to_string(session.symbols * session.rounds) + " quotes on " + to_string(session.symbols) +
      " symbols");
}

void strategy(const fanfare::Config& config, const std::string& name, const std::vector<std::string>& patterns,
              uint64_t quotes_due) {
  fanfare::Node node{config, example::say_warnings};
  fanfare::Subscriber subscriber = node.subscriber("md.status.*");
  for (const std::string& pattern : patterns) subscriber.subscribe(pattern);
  say(name + ": ready");

  std::unordered_map<std::string, uint64_t> latest_round;
  std::vector<std::string> statuses;
  uint64_t quotes = 0;
  const auto on_message = [&](const fanfare::Message& message) {
    if (message.topic().starts_with("md.status.")) return void(statuses.emplace_back(message.text()));
    const uint64_t round = example::verify(message.bytes(), message.topic());
    require(round == ++latest_round[std::string{message.topic()}], "a symbol's quotes are out of order");
    ++quotes;
  };
  // A real strategy would refresh the channel's books from a snapshot.
  const auto on_event = [](const fanfare::Event& event) {
    require(event.kind != fanfare::EventKind::kLoss, to_string(event).c_str());
  };
  while (quotes < quotes_due || statuses.size() < 2) {
    require(subscriber.wait(kPatience), "the feed is silent");
    subscriber.poll(on_message, on_event);
  }
  require(quotes == quotes_due, "quotes came for symbols that were not asked for");
  require(statuses == std::vector<std::string>{"open", "closed"}, "the venue's status is wrong");
  say(name + ": verified " + to_string(quotes) + " quotes on " + to_string(latest_round.size()) + " symbols, " +
      to_string(node.counter("local_streams")) + " streams through shared memory");
}

}  // namespace

int main(int argc, char** argv) {
  Session session;
  const auto index = [&](const fanfare::Config& config) {
    strategy(config, "index", {"md.eq.*"}, session.symbols * session.rounds);
  };
  const auto pairs = [&](const fanfare::Config& config) {
    strategy(config, "pairs", {symbol(0), symbol(1)}, 2 * session.rounds);
  };
  return example::run(
      argc, argv, "config/examples/market-data.yaml",
      {{"symbols", &session.symbols, 2, "how many are quoted"},
       {"rounds", &session.rounds, 1, "quotes for each symbol, 40 a second"},
       {"strategies", &session.strategies, 0, "how many the feed waits for"}},
      {{"feed", [&](const fanfare::Config& config) { feed(config, session); }}, {"index", index}, {"pairs", pairs}});
}
