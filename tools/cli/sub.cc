#include "tools/cli/sub.h"

#include <fanfare/fanfare.h>

#include <algorithm>
#include <limits>

#include "config/units.h"
#include "tools/cli/console.h"
#include "tools/cli/endpoint.h"
#include "tools/cli/output.h"
#include "tools/cli/stop.h"

namespace fanfare::cli {
namespace {

struct SubOptions : EndpointOptions {
  std::string pattern;
  uint64_t count = std::numeric_limits<uint64_t>::max();
  SubscriberOptions subscriber{.names_drops = true};
  bool verbose = false;
};

// The node's log says the other events.
bool is_told_only_to_subscribers(EventKind kind) {
  switch (kind) {
    case EventKind::kStreamStarted:
    case EventKind::kLoss:
    case EventKind::kStreamEnded:
    case EventKind::kStreamVanished:
    case EventKind::kStreamSuspect:
    case EventKind::kStreamRecovered:
    case EventKind::kDeadlineMissed:
    case EventKind::kDeadlineRecovered:
      return true;
    default:
      return false;
  }
}

class Sub {
 public:
  explicit Sub(const SubOptions& options)
      : options_(options),
        node_(options.file.config, say_log_line),
        subscriber_(node_.subscriber(options.pattern, options.subscriber)) {}

  Ending run() {
    say("ready");
    Ending ending;
    try {
      receive();
    } catch (const Error& error) {
      ending.failure = error.what();
    }
    output_.flush();
    if (ending.failure.empty()) ending.failure = output_.failure();
    if (!output_.closed_by_reader()) ending.summary = summary();
    ending.timed_out = timed_out() && (remaining() > 0 || !output_.failure().empty());
    ending.loss = lost_ > 0;
    ending.counters = node_.counters();
    return ending;
  }

 private:
  uint64_t remaining() const { return options_.count - std::min(options_.count, delivered_ + lost_); }

  void receive() {
    const auto on_message = [this](const Message& message) { take(message); };
    const auto on_event = [this](const Event& event) { take(event); };
    while (remaining() > 0 && output_.is_open() && !should_stop()) {
      if (subscriber_.poll(on_message, on_event, std::min(remaining(), Subscriber::kDefaultLimit)) > 0) continue;
      output_.flush();
      if (remaining() > 0 && !subscriber_.wait(kStopCheckPeriod)) output_.check_reader();
    }
  }

  void take(const Message& message) {
    if (remaining() == 0) return;  // A loss earlier in this poll completed the count.
    output_.add(options_.format, message.text());
    ++delivered_;
    delivered_bytes_ += message.bytes().size();
    if (options_.verbose) {
      say(std::string{message.topic()} + " stream " + format_hex(message.stream(), 16).substr(2) + " sequence " +
          std::to_string(message.sequence()) + " bytes " + std::to_string(message.bytes().size()));
    }
  }

  void take(const Event& event) {
    if (remaining() == 0) return;
    if (event.kind == EventKind::kLoss) lost_ += event.count;
    if (event.kind == EventKind::kStreamVanished) ++vanished_;
    if (is_told_only_to_subscribers(event.kind)) say(to_string(event));
  }

  std::string summary() const {
    const std::string tails = "; streams that vanished with their tails unknown: " + std::to_string(vanished_);
    return "delivered " + std::to_string(delivered_) + ", lost " + std::to_string(lost_) + " (" +
           std::to_string(delivered_bytes_) + " bytes" + (vanished_ == 0 ? "" : tails) + ')';
  }

  const SubOptions& options_;
  Node node_;
  Subscriber subscriber_;
  Output output_;
  uint64_t delivered_ = 0;
  uint64_t delivered_bytes_ = 0;
  uint64_t lost_ = 0;
  uint64_t vanished_ = 0;
};

}  // namespace

int run_sub(const std::vector<std::string>& args) {
  SubOptions options;
  CommandLine line{"sub",
                   "Writes the messages of the topics that match PATTERN to standard output. Standard error gets\n"
                   "`ready`, events and a summary. It exits with 3 if a message was lost.",
                   "fanfare sub 'demo.*' --count 1000"};
  line.operand("PATTERN", options.pattern);
  options.add_to(line);
  line.number("count", options.count, 0, "end after N messages, delivered or reported lost");
  line.choice("from", options.subscriber.from, {"live", "oldest", "last"},
              "where to join a stream that has already begun (default: live)");
  line.flag("observe", options.subscriber.observe, "never ask for repairs, hold a publisher back or count as present");
  line.flag("resume-at-newest", options.subscriber.resume_at_newest,
            "when lapped, go on at the newest message, not the oldest that is left");
  line.flag("refuse-other-types", options.subscriber.refuse_other_types,
            "take no message from a publisher whose type differs");
  line.flag("verbose", options.verbose, "print each message's topic, stream and sequence on standard error");
  if (!line.parse(args)) return kDone;
  stop_after(options.timeout);

  check_declared(options.file, TopicMap{options.file.config}, options.pattern);
  const Ending ending = Sub{options}.run();
  return conclude(options, ending);
}

}  // namespace fanfare::cli
