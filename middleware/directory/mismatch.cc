#include "middleware/directory/mismatch.h"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <optional>
#include <set>

#include "config/pattern.h"
#include "config/text.h"
#include "middleware/directory/schema.h"

namespace fanfare::directory {
namespace {

// Pattern comparisons that one peer may cost, so that no announcement can hold up the control thread.
constexpr int kWorkLimit = 200'000;

using Entry = Layout::value_type;

std::vector<std::string> segments_of(std::string_view name) {
  std::vector<std::string> segments(1);
  for (const char c : name) {
    if (c == '.') {
      segments.emplace_back();
    } else {
      segments.back() += c;
    }
  }
  return segments;
}

// Makes up a topic that two patterns match, with `_` wherever both have a wildcard.
class CommonTopic {
 public:
  static std::optional<std::string> of(std::string_view a, std::string_view b) {
    CommonTopic search{a, b};
    if (!search.from(0, 0)) return std::nullopt;
    std::reverse(search.reversed_.begin(), search.reversed_.end());
    return boost::algorithm::join(search.reversed_, ".");
  }

 private:
  CommonTopic(std::string_view a, std::string_view b)
      : a_(segments_of(a)), b_(segments_of(b)), tried_((a_.size() + 1) * (b_.size() + 1)) {}

  bool from(size_t i, size_t j) {
    if (i == a_.size() && j == b_.size()) return true;
    if (tried_[i * (b_.size() + 1) + j]) return false;
    tried_[i * (b_.size() + 1) + j] = true;

    const bool both = i < a_.size() && j < b_.size();
    if (i < a_.size() && a_[i] == "**" && ((both && take(b_[j], i, j + 1)) || from(i + 1, j))) return true;
    if (j < b_.size() && b_[j] == "**" && ((both && take(a_[i], i + 1, j)) || from(i, j + 1))) return true;
    if (!both) return false;
    if (a_[i] == "*") return take(b_[j], i + 1, j + 1);
    return (b_[j] == "*" || a_[i] == b_[j]) && take(a_[i], i + 1, j + 1);
  }

  bool take(const std::string& segment, size_t i, size_t j) {
    if (!from(i, j)) return false;
    reversed_.push_back(has_wildcard(segment) ? "_" : segment);
    return true;
  }

  std::vector<std::string> a_;
  std::vector<std::string> b_;
  std::vector<bool> tried_;
  std::vector<std::string> reversed_;
};

// The topics and shared patterns that a node publishes.
std::set<std::string_view> published_scopes(const Profile& node) {
  std::set<std::string_view> scopes;
  for (const auto& [name, use] : node.channels) {
    if ((use.roles & kPublishes) != 0) scopes.insert(scope_of(name));
  }
  return scopes;
}

bool face_each_other(const ChannelUse& a, const ChannelUse& b) {
  const auto sends_to = [](const ChannelUse& from, const ChannelUse& to) {
    return (from.roles & kPublishes) != 0 && (to.roles & kSubscribes) != 0;
  };
  return sends_to(a, b) || sends_to(b, a);
}

std::string describe(const Entry* sharing) {
  if (sharing == nullptr) return "unset (a channel for each topic)";
  return std::to_string(sharing->second) + " (for " + sharing->first + ")";
}

class Comparison {
 public:
  Comparison(const Profile& ours, const Profile& theirs) : ours_(ours), theirs_(theirs) {}

  std::vector<Mismatch> run(std::vector<Mismatch> node_wide) {
    const bool channel_in_common = compare_types();
    if (theirs_.groups == 0) return found_;

    if (theirs_.groups != ours_.groups) {
      node_wide.push_back({"", "groups", std::to_string(ours_.groups), std::to_string(theirs_.groups)});
    }
    if (!node_wide.empty() && (channel_in_common || wants_from(ours_, theirs_) || wants_from(theirs_, ours_))) {
      found_.insert(found_.end(), node_wide.begin(), node_wide.end());
    }
    if (theirs_.layout.size() == theirs_.layout_size && theirs_.layout != ours_.layout) {
      compare_layouts(ours_, theirs_);
      compare_layouts(theirs_, ours_);
    }
    return found_;
  }

 private:
  bool spend(size_t work = 1) { return (work_ += work) <= kWorkLimit; }

  // A side that declares no type accepts any. Returns whether any channel runs between the two.
  bool compare_types() {
    bool in_common = false;
    for (const auto& [name, use] : ours_.channels) {
      const auto other = theirs_.channels.find(name);
      if (other == theirs_.channels.end() || !face_each_other(use, other->second)) continue;
      in_common = true;
      const std::string& type = other->second.type;
      if (use.type.empty() || type.empty() || use.type == type) continue;
      const std::string_view scope = scope_of(name);
      add(scope, "type of " + std::string{scope}, '"' + printable(use.type) + '"', '"' + printable(type) + '"');
    }
    return in_common;
  }

  bool wants_from(const Profile& subscriber, const Profile& publisher) {
    for (const std::string_view scope : published_scopes(publisher)) {
      for (const auto& wanted : subscriber.patterns) {
        if (!spend()) return false;
        if (topic_in_both(scope, wanted.first)) return true;
      }
    }
    return false;
  }

  std::optional<std::string> topic_in_both(std::string_view a, std::string_view b) {
    if (!has_wildcard(a)) return matches(b, a) ? std::optional<std::string>{a} : std::nullopt;
    if (!has_wildcard(b)) return matches(a, b) ? std::optional<std::string>{b} : std::nullopt;
    spend(a.size() * b.size() / 16);
    return CommonTopic::of(a, b);
  }

  // The entry whose channels carry the topic, or null if it has its own.
  const Entry* sharing(const Layout& layout, std::string_view topic) {
    const Entry* best = nullptr;
    spend(layout.size());
    for (const Entry& entry : layout) {
      if (matches(entry.first, topic) && (best == nullptr || outranks(entry.first, best->first))) best = &entry;
    }
    return best != nullptr && best->second != 0 ? best : nullptr;
  }

  // Looks for a wanted topic that the two would put on different channels. Besides any topic in common, the ones worth
  // trying are those that the subscriber's entries single out.
  void compare_layouts(const Profile& publisher, const Profile& subscriber) {
    for (const std::string_view scope : published_scopes(publisher)) {
      for (const auto& wanted : subscriber.patterns) {
        if (!spend()) return;
        const std::optional<std::string> topic = topic_in_both(scope, wanted.first);
        if (!topic) continue;
        compare_topic(publisher, scope, *topic);
        if (!has_wildcard(scope) || !has_wildcard(wanted.first)) continue;
        for (const Entry& entry : subscriber.layout) {
          if (!spend()) return;
          const std::optional<std::string> special = topic_in_both(scope, entry.first);
          if (special && matches(wanted.first, *special)) compare_topic(publisher, scope, *special);
        }
      }
    }
  }

  void compare_topic(const Profile& publisher, std::string_view scope, const std::string& topic) {
    const Entry* here = sharing(ours_.layout, topic);
    const Entry* there = sharing(theirs_.layout, topic);
    const Entry* sent_on = &publisher == &ours_ ? here : there;
    const bool is_published = sent_on != nullptr ? sent_on->first == scope : topic == scope;
    if (!is_published || describe(here) == describe(there)) return;
    const std::string& pattern = (here != nullptr ? here : there)->first;
    add(here != nullptr ? here->first : topic, "channels of " + pattern, describe(here), describe(there));
  }

  // Once for a whole pattern, rather than for each of its channels.
  void add(std::string_view our_scope, std::string setting, std::string ours, std::string theirs) {
    const std::string channel = only_channel(our_scope);
    if (!reported_.insert(channel + ' ' + setting + ours + theirs).second) return;
    found_.push_back({channel, std::move(setting), std::move(ours), std::move(theirs)});
  }

  std::string only_channel(std::string_view scope) const {
    if (ours_.channels.contains(scope)) return std::string{scope};
    const auto first = ours_.channels.lower_bound(std::string{scope} + '#');
    const auto in_scope = [&](auto it) { return it != ours_.channels.end() && scope_of(it->first) == scope; };
    return in_scope(first) && !in_scope(std::next(first)) ? first->first : "";
  }

  const Profile& ours_;
  const Profile& theirs_;
  size_t work_ = 0;
  std::set<std::string> reported_;
  std::vector<Mismatch> found_;
};

}  // namespace

std::vector<Mismatch> compare(const Profile& ours, const Profile& theirs, std::vector<Mismatch> rails) {
  return Comparison{ours, theirs}.run(std::move(rails));
}

}  // namespace fanfare::directory
