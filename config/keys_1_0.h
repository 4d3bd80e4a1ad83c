// The keys of release 1.0, frozen. Any key that is not listed here is a later one, so adding a key changes nothing
// here.
#pragma once

#include <fanfare/config.h>

#include <span>
#include <string_view>

namespace fanfare {

// The argument only chooses the section.
inline std::span<const std::string_view> keys_in_1_0(const Config&) {
  static constexpr std::string_view kNames[] = {"domain",
                                                "name",
                                                "groups",
                                                "group_base",
                                                "qkey",
                                                "rails",
                                                "redundancy",
                                                "threading",
                                                "idle",
                                                "housekeeping_cpus",
                                                "memory_limit",
                                                "shared_memory",
                                                "shared_memory_directory",
                                                "shared_memory_group",
                                                "metrics",
                                                "topics"};
  return kNames;
}

inline std::span<const std::string_view> keys_in_1_0(const RailConfig&) {
  static constexpr std::string_view kNames[] = {
      "transport",       "interface", "subnet",        "cpu",           "packet_size",
      "traffic_class",   "hop_limit", "udp_port",      "socket_buffer", "send_offload",
      "receive_offload", "join",      "device",        "port",          "pkey",
      "service_level",   "gid_index", "receive_queue", "xdp_mode",      "queues"};
  return kNames;
}

inline std::span<const std::string_view> keys_in_1_0(const MetricsConfig&) {
  static constexpr std::string_view kNames[] = {"listen"};
  return kNames;
}

inline std::span<const std::string_view> keys_in_1_0(const TopicConfig&) {
  static constexpr std::string_view kNames[] = {"channels",        "group",         "buffer",     "delivery",
                                                "slow_subscriber", "evict_after",   "lifespan",   "priority",
                                                "rate_limit",      "repair_budget", "timestamps", "type"};
  return kNames;
}

}  // namespace fanfare
