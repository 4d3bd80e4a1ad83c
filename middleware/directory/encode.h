// Turns a node's report into the parts of an announcement.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "middleware/counters/report.h"
#include "middleware/directory/profile.h"

namespace fanfare::directory {

struct PartHeader {
  Duration uptime{};   // When the report was taken. It orders a node's items.
  uint64_t round = 0;  // Counts whole announcements.
  uint32_t rail = 0;
  uint32_t rail_count = 0;
  uint32_t packet_size = 0;
  uint32_t query = 0;  // If not 0, peers announce at once, and only once for each value.
  bool farewell = false;
};

// What a brief round leaves out: the channels, patterns and wildcards that the node has announced after `since`.
struct Unchanged {
  Duration since{};
  size_t items = 0;
};

std::string encode(const PartHeader& header);

// Packs items into as few parts as their order allows. Each part leaves room for a header.
class PartWriter {
 public:
  void add_node(const NodeReport& node, size_t layout_size);
  void add_rail(size_t index, const RailReport& rail, std::span<const uint64_t> unheard);
  void add_entry(const std::string& pattern, uint32_t channels);
  void add_channel(const ChannelReport& channel);
  void add_problems(std::span<const ProblemReport> problems);
  void add_unsubscribed(const std::string& channel);
  void add_closed_stream(const std::string& channel, const StreamReport& stream);
  void add_wildcard(const WildcardReport& wildcard, bool withdrawn);
  void add_unchanged(const Unchanged& unchanged);
  void add_resend(uint64_t node);

  // Puts `wildcard`, if any, in the same part as the pattern where both fit, so that a peer which shows the pattern
  // also waits for the subscriber.
  void add_pattern(const std::string& pattern, const WildcardReport* wildcard = nullptr);

  const std::vector<std::string>& parts() const { return parts_; }

 private:
  void add(const std::string& item);

  std::vector<std::string> parts_;
};

}  // namespace fanfare::directory
