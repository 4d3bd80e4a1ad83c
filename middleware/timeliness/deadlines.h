// One subscriber's topics that have a `deadline`, and when each is due. Its thread only, except where it says.
#pragma once

#include <fanfare/callback.h>
#include <fanfare/config.h>
#include <fanfare/event.h>

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "middleware/counters/counters.h"
#include "middleware/timeliness/shared_name.h"
#include "transport/clock.h"

namespace fanfare {

class Deadlines {
 public:
  using OnEvent = detail::Callback<Event>;

  explicit Deadlines(size_t most_topics) : most_topics_(most_topics) {}

  // Makes room for every topic, so that nothing below allocates.
  void prepare() { topics_.reserve(most_topics_); }

  // Starts the wait for a topic's first message, unless it is watched already. A pattern stands for the topics that it
  // has yet to match, and is watched until the first of them has a message.
  void arm(std::string_view name, const TopicConfig& settings, Instant now) { find_or_add(name, settings, now); }

  // Stops watching those for which `is_wanted` is false.
  void retain(const std::function<bool(std::string_view)>& is_wanted);

  // For a live message, before its handler.
  void on_message(std::string_view topic, const TopicConfig& settings, Instant now, OnEvent on_event);

  Instant due() const { return refused_ ? Instant{} : waiting_.empty() ? kEndOfTime : waiting_.begin()->due; }
  Duration shortest() const { return shortest_; }

  // Reports each that was due by `time`.
  void report_missed(Instant time, OnEvent on_event);

  // Any thread.
  const Counters& counters() const { return counters_; }
  size_t missed_now() const { return missed_count_.get(); }
  std::string longest_missed() const { return longest_missed_.get(); }

 private:
  struct Name {
    explicit Name(std::string_view name) : size(name.copy(letters.data(), letters.size())) {}
    std::string_view text() const { return {letters.data(), size}; }

    std::array<char, limits::kNameBytes> letters{};
    size_t size;
  };

  template <typename Tag>
  using SetHook = boost::intrusive::set_base_hook<boost::intrusive::tag<Tag>>;
  template <typename Tag>
  using ListHook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>>;
  struct ByName;
  struct ByDue;
  struct ByState;  // In `missed_` or `free_`.
  struct AsPattern;

  struct Topic : SetHook<ByName>, SetHook<ByDue>, ListHook<ByState>, ListHook<AsPattern> {
    Name name{""};
    const TopicConfig* settings = nullptr;
    Instant due;
    bool missed = false;
  };
  struct NameOf {
    using type = std::string_view;
    type operator()(const Topic& topic) const { return topic.name.text(); }
  };
  struct DueOf {
    using type = Instant;
    type operator()(const Topic& topic) const { return topic.due; }
  };

  Topic* find_or_add(std::string_view name, const TopicConfig& settings, Instant now);
  bool stop_waiting(Topic& topic);
  bool remove(Topic& topic);
  void emit(EventKind kind, const Name& name, OnEvent on_event, std::string_view text = {});
  void share_missed();

  size_t most_topics_;
  std::vector<Topic> topics_;  // Never reallocated. It comes before the containers that link its elements.
  boost::intrusive::set<Topic, boost::intrusive::base_hook<SetHook<ByName>>, boost::intrusive::key_of_value<NameOf>>
      by_name_;
  boost::intrusive::multiset<Topic, boost::intrusive::base_hook<SetHook<ByDue>>, boost::intrusive::key_of_value<DueOf>>
      waiting_;
  boost::intrusive::list<Topic, boost::intrusive::base_hook<ListHook<ByState>>> missed_;
  boost::intrusive::list<Topic, boost::intrusive::base_hook<ListHook<ByState>>> free_;
  boost::intrusive::list<Topic, boost::intrusive::base_hook<ListHook<AsPattern>>> patterns_;
  Duration shortest_ = kNever;
  std::optional<Name> refused_;  // The first that found the table full, until it is reported.
  bool was_full_ = false;

  Counters counters_;
  Shared<size_t> missed_count_;
  SharedName longest_missed_;
};

}  // namespace fanfare
