// The configuration that a trial runs in: the site's rails, with a domain and multicast addresses of its own.
#pragma once

#include <fanfare/config.h>

#include <optional>

namespace fanfare::qualify {

// The buckets of a trial's groups. No two steps share one, since the hosts do not change step at the same instant.
enum Bucket : uint32_t {
  kAnswersBucket = 0,  // bench::BareLink takes this one and the next.
  kRequestsBucket = 2,
  kControlBucket,
  kLoopbackBucket,
  kFirstSampleBucket,
  kBuckets = kFirstSampleBucket + 8,
};

// Both hosts derive the same from the same file. No group shares an Ethernet address with one of the site's domain.
// Throws ConfigError if `group_base`, in host order, would make one do so.
Config trial_config(const Config& site, std::optional<uint32_t> group_base);

// For one step on one rail. It has a domain of its own, so that it ignores what is left of the last step.
Config step_config(const Config& trial, size_t rail, const std::string& step);

}  // namespace fanfare::qualify
