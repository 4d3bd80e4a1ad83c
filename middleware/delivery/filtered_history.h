#pragma once

#include <bitset>
#include <functional>
#include <string_view>

#include "config/pattern.h"
#include "middleware/wire/packets.h"

namespace fanfare {

// The messages that a reader of a shared channel has skipped because its subscriber did not want their topic. A stream
// is delivered in order, so a topic that is added later cannot get that history, and it is reported as a loss.
class FilteredHistory {
 public:
  void add(std::string_view topic, Sequence sequence) {
    if (first_ == 0) first_ = sequence;
    last_ = sequence;
    topics_.set(last_bit_ = bit_of(topic));
  }

  Sequence first() const { return first_; }
  Sequence last() const { return last_; }

  // These two may give false positives, but never false negatives.
  bool may_hold(std::string_view pattern) const {
    return has_wildcard(pattern) ? first_ != 0 : topics_[bit_of(pattern)];
  }
  bool may_end_with(std::string_view pattern) const {
    return first_ != 0 && (has_wildcard(pattern) || bit_of(pattern) == last_bit_);
  }

 private:
  static constexpr size_t kBits = 4096;

  static size_t bit_of(std::string_view topic) { return std::hash<std::string_view>{}(topic) % kBits; }

  std::bitset<kBits> topics_;
  Sequence first_ = 0;
  Sequence last_ = 0;
  size_t last_bit_ = 0;
};

}  // namespace fanfare
