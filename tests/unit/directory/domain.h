// Directories on a perfect network with a fake clock, and ways to spoil it.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "middleware/directory/directory.h"

namespace fanfare::test {

using namespace std::chrono_literals;

struct Packet {
  uint64_t from = 0;
  size_t rail = 0;
  Instant at;
  std::string body;
};

struct Said {
  std::string channel;
  std::string text;
};

struct HeardStream {
  std::string channel;
  StreamReport report;
  Instant born;
};

struct RailNews {
  size_t rail = 0;
  bool silent = false;
  std::string text;
  Instant at;
};

class Member final : public Directory::Host {
 public:
  Member(uint64_t id, const std::string& name, size_t rails, const std::vector<TopicConfig>& entries,
         const Instant& now, std::vector<Packet>& wire)
      : directory(*this, id, std::vector<size_t>(rails, 488), now, entries), now_(now), wire_(wire) {
    self = {.node = id, .name = name, .host = "host", .pid = static_cast<uint32_t>(id), .groups = 256};
    for (size_t i = 0; i < rails; ++i) {
      self.rails.push_back({.name = "udp:eth" + std::to_string(i), .packet_size = 1472, .up = true});
    }
  }

  ChannelReport& publish(const std::string& name, const std::string& type = "") {
    directory.changed(now_);
    return self.channels.emplace_back(ChannelReport{.name = name, .type = type, .streams = {{.stream = 7}}});
  }

  void subscribe(const std::string& pattern, const std::vector<std::string>& channels, const std::string& type = "") {
    directory.changed(now_);
    self.patterns.push_back(pattern);
    for (const std::string& name : channels) self.channels.push_back({.name = name, .type = type, .subscribers = 1});
  }

  NodeReport report() override {
    ++reports;
    return self;
  }
  bool announce(size_t rail, Bytes body) override {
    if (full_rails.contains(rail)) return false;
    wire_.push_back({self.node, rail, now_, {reinterpret_cast<const char*>(body.data()), body.size()}});
    return true;
  }
  void on_topic(const std::string& topic) override { topics.insert(topic); }
  void on_stream(uint64_t /*node*/, std::string_view channel, const StreamReport& stream, Instant born) override {
    streams[stream.stream] = {std::string{channel}, stream, born};
  }
  void on_subscribers(uint64_t /*node*/, std::string_view /*channel*/) override { ++subscriber_changes; }
  void on_peer_gone(uint64_t node, bool farewell) override { gone[node] = farewell; }
  void on_mismatch(const std::string& channel, const std::string& text) override {
    mismatches.push_back({channel, text});
  }
  void on_rail_silence(size_t rail, bool silent, const std::string& text) override {
    rail_news.push_back({rail, silent, text, now_});
  }

  bool hear(const Packet& packet) {
    return directory.on_packet(packet.rail, packet.from, std::as_bytes(std::span{packet.body}), now_);
  }

  NodeReport self;
  Directory directory;
  bool paused = false;
  std::set<size_t> full_rails;
  std::vector<Packet> inbox;
  int reports = 0;
  std::set<std::string> topics;
  std::map<uint64_t, HeardStream> streams;
  int subscriber_changes = 0;
  std::map<uint64_t, bool> gone;  // Whether it said farewell.
  std::vector<Said> mismatches;
  std::vector<RailNews> rail_news;

 private:
  const Instant& now_;
  std::vector<Packet>& wire_;
};

class Domain {
 public:
  Member& add(const std::string& name, const std::vector<TopicConfig>& entries = {}, size_t rails = 1) {
    return members_.emplace_back(members_.size() + 1, name, rails, entries, now, wire);
  }

  // Calls each directory only when it asked to be, or a packet came for it.
  void run_for(Duration duration) {
    for (const Instant end = now + duration; now < end; ++wake_ups) {
      Instant next = end;
      for (Member& member : members_) {
        if (!member.paused) next = std::min(next, step(member));
      }
      if (delivered_ < wire.size()) next = std::min(next, now + 50us);
      for (; delivered_ < wire.size(); ++delivered_) deliver(wire[delivered_]);
      now = std::max(next, now + 1us);
    }
  }

  Instant now = Instant{} + 1h;
  std::vector<Packet> wire;  // All that was ever sent.
  std::function<bool(const Packet&, const Member& to)> drop;
  int dropped = 0;
  int malformed = 0;
  int wake_ups = 0;

 private:
  Instant step(Member& member) {
    // A rail at a time, as after a pause, when each has a backlog.
    std::stable_sort(member.inbox.begin(), member.inbox.end(),
                     [](const auto& a, const auto& b) { return a.rail < b.rail; });
    for (const Packet& packet : member.inbox) {
      malformed += member.hear(packet) ? 0 : 1;
      member.directory.run(now);
    }
    member.inbox.clear();
    return member.directory.run(now);
  }

  void deliver(const Packet& packet) {
    for (Member& member : members_) {
      if (packet.rail >= member.self.rails.size()) continue;
      if (drop && member.self.node != packet.from && drop(packet, member)) {
        ++dropped;
      } else {
        member.inbox.push_back(packet);
      }
    }
  }

  std::deque<Member> members_;
  size_t delivered_ = 0;
};

}  // namespace fanfare::test
