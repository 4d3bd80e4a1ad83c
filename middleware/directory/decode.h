// Reads the parts of announcements. Safe for any bytes. What it returns as text is free of control characters.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "middleware/counters/report.h"
#include "middleware/directory/encode.h"
#include "middleware/directory/profile.h"

namespace fanfare::directory {

struct NodeItem {
  NodeReport report;  // Without rails, channels or patterns.
  size_t layout_size = 0;
};

struct RailItem {
  size_t index = 0;
  RailReport report;
  std::vector<uint64_t> unheard;  // Nodes that the sender hears only on its other rails.
};

// Only the tools want a channel's figures, so they stay encoded until `decode_channel`.
struct ChannelItem {
  std::string_view name;
  size_t piece = 0;
  size_t last_piece = 0;
  uint8_t roles = 0;  // Roles, type and subscribers are in piece 0.
  std::string_view type;
  uint32_t subscribers = 0;
  std::vector<StreamReport> streams;  // Without followers.
  std::string_view encoded;
};

struct WildcardItem {
  WildcardReport report;
  bool withdrawn = false;
};

struct EntryItem {
  std::string_view pattern;
  uint32_t channels = 0;
};

// Its views point into the packet.
struct Part {
  PartHeader header;
  std::optional<NodeItem> node;
  std::vector<RailItem> rails;
  std::vector<ChannelItem> channels;
  std::vector<std::string_view> patterns;
  std::vector<EntryItem> entries;
  std::vector<WildcardItem> wildcards;
  std::vector<std::string_view> unsubscribed;
  std::vector<ChannelItem> closed_streams;
  std::vector<ProblemReport> problems;
  std::optional<Unchanged> unchanged;
  std::vector<uint64_t> resends;
};

// Returns nothing if any of the body is malformed. Names in the result are legal, and indices are within their limits.
std::optional<Part> decode_part(std::string_view body);

// Adds one piece's figures to `channel`.
void decode_channel(std::string_view piece, ChannelReport& channel);

}  // namespace fanfare::directory
