#include "middleware/control/control.h"

#include <cerrno>
#include <climits>

#include "config/config_hash.h"

namespace fanfare {
namespace {

// Announcements and routine notes wait for the next pass, so that a spinning rail makes no system call for them.
// These passes are most of what an idle node costs, and a wildcard must still learn of a stream well within its start.
constexpr Duration kLongestPass = 40ms;

// A flood of notes must not keep the lock from the application.
constexpr size_t kNotesPerPass = 256;

NodeReport identity_of(const Context& context) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), host.size() - 1);
  const Config& config = context.config;
  return {.node = context.identity.node,
          .domain = config.domain,
          .name = config.name.empty() ? program_invocation_short_name : config.name,
          .host = context.environment.host.value_or(host.data()),
          .pid = context.identity.pid,
          .groups = config.groups,
          .qkey = config.qkey,
          .config_hash = config_hash(config),
          .memory_limit = config.memory_limit};
}

}  // namespace

Control::Control(const Config& config, const TransportFactory& open, Environment environment)
    : context_(config, open, std::move(environment)),
      directory_membership_(context_.channels.join(context_.topics.directory_group(), Channels::Use::kReceive)),
      identity_(identity_of(context_)),
      directory_(*this, context_.identity.node, std::vector<size_t>(context_.rails.size(), Broadcast::kBytes),
                 context_.environment.now(), context_.config.topics),
      publications_(context_, directory_),
      subscriptions_(context_, context_.environment.now()) {}

Publication& Control::publish(const Channel& channel, PublisherPort& port, Instant now) {
  Publication& publication = publications_.open(channel, port);
  if (!channel.shared()) subscriptions_.on_topic(channel.name, now);
  return publication;
}

void Control::subscribe(SubscriberPort& port, const std::string& pattern, Instant now) {
  subscriptions_.add(port, pattern, now);
  if (!port.open_ended.contains(pattern)) return;
  for (const std::string& topic : publications_.topics()) subscriptions_.on_topic(topic, now);
  for (const std::string& topic : directory_.topics()) subscriptions_.on_topic(topic, now);
}

Instant Control::run(Instant now) {
  Instant due = now + kLongestPass;
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) due = std::min(due, maintain_rail(rail, now));
  read_notes(now);
  const bool local_activity = context_.rendezvous && context_.rendezvous->take_activity();
  publications_.run(local_activity, now);
  due = std::min(due, subscriptions_.run(local_activity, now));

  // What it said before its group was joined went nowhere.
  const bool joined = context_.rails.joined(context_.topics.directory_group());
  if (!std::exchange(directory_joined_, joined) && joined) directory_.query(now);
  if (std::exchange(context_.profile_changed, false)) directory_.changed(now);
  due = std::min(due, directory_.run(now));

  if (context_.rails.catch_up()) due = std::min(due, now + 1ms);
  ++passes_;
  return has_notes() ? now : due;
}

Instant Control::maintain_rail(size_t rail, Instant now) {
  std::vector<LinkEvent> events;
  const Instant due = context_.rails.maintain(rail, now, events);
  Herald& herald = context_.herald;
  for (const LinkEvent& event : events) {
    const std::string text = context_.rails.name(rail) + (event.text.empty() ? "" : ": " + event.text);
    if (event.kind == LinkEvent::Kind::kNote) {
      herald.log(LogLevel::kInfo, text);
    } else if (event.kind == LinkEvent::Kind::kKeyMismatch) {
      herald.tell_mismatch("", text);
    } else {
      const bool up = event.kind == LinkEvent::Kind::kUp;
      if (!up || context_.rails.works(rail)) herald.tell_rail(rail, Herald::Fault::kLocal, up, text);
      if (up) directory_.query(now);
      context_.profile_changed = true;
    }
  }
  if (!version_logged_ && context_.rails[rail].counters().get(Counter::kUnknownVersionPackets) > 0) {
    version_logged_ = true;
    herald.log(LogLevel::kWarning,
               context_.rails.name(rail) + ": dropping packets of an unknown wire version. This node speaks version " +
                   std::to_string(wire::kVersion) + "; upgrade it, or give the other nodes their own domain");
  }
  return due;
}

void Control::read_notes(Instant now) {
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) {
    Note note;
    for (size_t count = 0; count < kNotesPerPass && context_.rails[rail].notes().take(note); ++count) {
      if (const auto* discovery = std::get_if<Discovery>(&note)) subscriptions_.on_discovery(rail, *discovery, now);
      if (const auto* follower = std::get_if<FollowerNote>(&note)) publications_.on_note(*follower);
    }
    Broadcast packet;
    for (size_t count = 0; count < kNotesPerPass && context_.rails[rail].announcements().pop(packet); ++count) {
      if (!directory_.on_packet(rail, packet.node, packet.body(), now)) context_.rails.count_malformed(rail);
    }
  }
}

bool Control::has_notes() const {
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) {
    if (!context_.rails[rail].notes().empty()) return true;
  }
  return false;
}

std::vector<pollfd> Control::descriptors() const {
  std::vector<pollfd> all{readable(context_.sleeper.descriptor())};
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) {
    all.push_back(readable(context_.rails[rail].transport().control_descriptor()));
  }
  if (context_.rendezvous) all.push_back(readable(context_.rendezvous->descriptor()));
  return all;
}

bool Control::announce(size_t rail, Bytes body) {
  if (context_.rails.is_backed_up(rail)) return false;
  context_.rails.post(rail, Broadcast::of(wire::Type::kDirectory, body));
  return true;
}

void Control::on_topic(const std::string& topic) { subscriptions_.on_topic(topic, context_.environment.now()); }

void Control::on_mismatch(const std::string& channel, const std::string& text) {
  context_.herald.tell_mismatch(channel, text);
}

void Control::on_rail_silence(size_t rail, bool silent, const std::string& text) {
  context_.herald.tell_rail(rail, Herald::Fault::kSilence, !silent, context_.rails.name(rail) + ": " + text);
}

}  // namespace fanfare
