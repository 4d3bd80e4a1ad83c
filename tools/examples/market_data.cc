// A market-data bus. A feed handler quotes 10,000 symbols over 8 channels. An index strategy takes them all and a pairs
// strategy takes two; each checks every quote, and that none is missing. While a channel is suspect, a strategy does
// not trade its symbols.
#include <fanfare/fanfare.h>

#include <map>
#include <set>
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

// One strategy's books. Events name channels, so each book is filed under its channel.
class Books {
 public:
  Books(const fanfare::Node& node, std::string strategy) : node_(node), strategy_(std::move(strategy)) {}

  // A suspect book still takes its quotes, since that is how it catches up.
  void on_quote(const fanfare::Message& quote) {
    const auto [entry, is_new] = books_.try_emplace(std::string{quote.topic()});
    Book& book = entry->second;
    if (is_new) {
      book.channel = &channels_[node_.channel_of(quote.topic())];
      ++book.channel->symbols;
    }
    require(example::verify(quote.bytes(), quote.topic()) == ++book.round, "a symbol's quotes are out of order");
    ++(book.channel->suspect_streams.empty() ? traded_ : held_);
  }

  // A real strategy would cancel its orders in the channel's symbols here.
  void on_suspect(const fanfare::Event& event) {
    Channel& channel = channels_[std::string{event.channel}];
    if (channel.suspect_streams.empty()) report("stopped", channel, event);
    channel.suspect_streams.insert(event.stream);
  }

  void on_recovered(const fanfare::Event& event) {
    Channel& channel = channels_[std::string{event.channel}];
    channel.suspect_streams.erase(event.stream);
    if (channel.suspect_streams.empty()) report("resumed", channel, event);
  }

  uint64_t symbols() const { return books_.size(); }
  uint64_t quotes() const { return traded_ + held_; }
  uint64_t held() const { return held_; }

 private:
  struct Channel {
    uint64_t symbols = 0;
    std::set<uint64_t> suspect_streams;  // One for each feed in trouble.
  };

  struct Book {
    Channel* channel = nullptr;
    uint64_t round = 0;
  };

  void report(const std::string& verb, const Channel& channel, const fanfare::Event& event) const {
    say(strategy_ + ": " + verb + " trading " + to_string(channel.symbols) + " symbols on " +
        std::string{event.channel} + ", because " + to_string(event));
  }

  const fanfare::Node& node_;
  std::string strategy_;
  std::map<std::string, Channel> channels_;
  std::unordered_map<std::string, Book> books_;
  uint64_t traded_ = 0;
  uint64_t held_ = 0;
};

void strategy(const fanfare::Config& config, const std::string& name, const std::vector<std::string>& patterns,
              uint64_t symbols, uint64_t rounds) {
  fanfare::Node node{config, example::say_warnings};
  fanfare::Subscriber subscriber = node.subscriber("md.status.*");
  for (const std::string& pattern : patterns) subscriber.subscribe(pattern);
  say(name + ": ready");

  Books books{node, name};
  std::vector<std::string> statuses;
  const auto on_message = [&](const fanfare::Message& message) {
    if (message.topic().starts_with("md.status.")) return void(statuses.emplace_back(message.text()));
    const uint64_t known = books.symbols();
    books.on_quote(message);
    if (known < symbols && books.symbols() == symbols) say(name + ": has a book for every symbol");
  };
  const auto on_event = [&](const fanfare::Event& event) {
    if (event.kind == fanfare::EventKind::kStreamSuspect) books.on_suspect(event);
    if (event.kind == fanfare::EventKind::kStreamRecovered) books.on_recovered(event);
    // A real strategy would refresh the channel's books from a snapshot.
    require(event.kind != fanfare::EventKind::kLoss, to_string(event).c_str());
  };
  const uint64_t quotes_due = symbols * rounds;
  while (books.quotes() < quotes_due || statuses.size() < 2) {
    require(subscriber.wait(kPatience), "the feed is silent");
    subscriber.poll(on_message, on_event);
  }
  require(books.quotes() == quotes_due, "quotes came for symbols that were not asked for");
  require(statuses == std::vector<std::string>{"open", "closed"}, "the venue's status is wrong");
  say(name + ": verified " + to_string(books.quotes()) + " quotes on " + to_string(books.symbols()) + " symbols, " +
      to_string(node.counter("local_streams")) + " streams through shared memory; did not trade on " +
      to_string(books.held()));
}

}  // namespace

int main(int argc, char** argv) {
  Session session;
  const auto index = [&](const fanfare::Config& config) {
    strategy(config, "index", {"md.eq.*"}, session.symbols, session.rounds);
  };
  const auto pairs = [&](const fanfare::Config& config) {
    strategy(config, "pairs", {symbol(0), symbol(1)}, 2, session.rounds);
  };
  return example::run(
      argc, argv, "config/examples/market-data.yaml",
      {{"symbols", &session.symbols, 2, "how many are quoted"},
       {"rounds", &session.rounds, 1, "quotes for each symbol, 40 a second"},
       {"strategies", &session.strategies, 0, "how many the feed waits for"}},
      {{"feed", [&](const fanfare::Config& config) { feed(config, session); }}, {"index", index}, {"pairs", pairs}});
}
