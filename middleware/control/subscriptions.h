// What a node's subscribers have asked for, and so which channels its rails listen to.
#pragma once

#include "middleware/control/follows.h"

namespace fanfare {

class Subscriptions final : LogClient::Host {
 public:
  Subscriptions(Context& context, Instant now);

  // Throws Error. It stays valid until it is closed.
  SubscriberPort& open(const SubscriberOptions& options);

  // Throws Error, and then changes nothing.
  void add(SubscriberPort& port, const std::string& pattern, Instant now);

  // These two run on the subscriber's thread, outside its poll.
  void remove(SubscriberPort& port, const std::string& pattern);
  void close(SubscriberPort& port);

  // Whether its groups are joined, and the publishers that are known have been asked for their streams.
  bool is_ready(const SubscriberPort& port) const;
  static bool awaits_local_answer(const SubscriberPort& port);
  bool exists(uint64_t subscriber) const { return ports_.contains(subscriber); }

  // A topic with a channel of its own, which a wildcard may match.
  void on_topic(const std::string& topic, Instant now);
  void on_discovery(size_t rail, const Discovery& discovery, Instant now);

  // Frees what can be freed, and returns whether more is to come.
  bool reap();

  // Returns when to call again.
  Instant run(bool local_activity, Instant now);

  std::vector<std::string> patterns() const;

 private:
  void on_offer(const LogClient::Offer& offer, Instant now) override;
  void on_grant(const Letter& grant, const Descriptor& log) override;
  void on_refusal(uint64_t subscriber, uint64_t stream) override;
  void on_presence(uint64_t node, Presence presence) override;

  // Returns whether the channel is new to the subscriber.
  bool use(SubscriberPort& port, const Channel& channel, const std::string& pattern, Instant since);
  void drop(SubscriberPort& port, uint64_t channel);
  void take_offers(SubscriberPort& port, Instant now);
  void call_roll();
  void forget_unmentioned(Instant now);

  Context& context_;
  std::optional<LogClient> local_;
  Follows follows_;
  std::map<uint64_t, std::unique_ptr<SubscriberPort>> ports_;
  size_t channels_used_ = 0;
  uint64_t generations_ = 0;
  std::map<uint64_t, Group> uncalled_;  // Channels whose roll is called once their group is joined.
  Rails::Ticket called_{};
  Instant forget_at_;
};

}  // namespace fanfare
