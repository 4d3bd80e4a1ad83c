// Finds where two nodes' settings keep a publisher from a subscriber. Both nodes run the same comparison, so both are
// told. Nodes with no topic in common never disagree.
#pragma once

#include <string>
#include <vector>

#include "middleware/directory/profile.h"

namespace fanfare::directory {

struct Mismatch {
  std::string channel;  // This node's, or empty if it concerns several.
  std::string setting;  // Such as "groups" or "type of orders".
  std::string ours;
  std::string theirs;
};

// `rails` holds the disagreements about rails, which like `groups` count only if a topic is in common.
std::vector<Mismatch> compare(const Profile& ours, const Profile& theirs, std::vector<Mismatch> rails);

}  // namespace fanfare::directory
