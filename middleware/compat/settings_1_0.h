// The settings structs as programs built against release 1.0 lay them out. Never change these: fields that are added
// to today's structs keep their defaults in a conversion, and need no line here.
#pragma once

#include <fanfare/config.h>
#include <fanfare/subscriber.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/config_file.h"

namespace fanfare::v1_0 {

struct RailConfig {
  TransportKind transport;
  std::string interface;
  std::string subnet;
  std::optional<int> cpu;
  std::optional<uint32_t> packet_size;
  uint8_t traffic_class;
  std::optional<uint8_t> hop_limit;
  uint16_t udp_port;
  uint64_t socket_buffer;
  bool send_offload;
  bool receive_offload;
  JoinMethod join;
  std::string device;
  uint8_t port;
  std::optional<uint16_t> pkey;
  std::optional<uint8_t> service_level;
  std::optional<int> gid_index;
  uint32_t receive_queue;
  XdpMode xdp_mode;
  std::vector<int> queues;
};

struct TopicConfig {
  std::string pattern;
  std::optional<uint32_t> channels;
  std::optional<uint32_t> group;
  std::optional<uint64_t> buffer;
  Delivery delivery;
  SlowSubscriber slow_subscriber;
  std::chrono::nanoseconds evict_after;
  std::chrono::nanoseconds lifespan;
  Priority priority;
  std::optional<uint64_t> rate_limit;
  uint64_t repair_budget;
  bool timestamps;
  std::string type;
};

struct MetricsConfig {
  std::string listen;
};

struct Config {
  std::string domain;
  std::string name;
  uint32_t groups;
  std::string group_base;
  uint32_t qkey;
  std::vector<RailConfig> rails;
  Redundancy redundancy;
  Threading threading;
  Idle idle;
  std::vector<int> housekeeping_cpus;
  uint64_t memory_limit;
  bool shared_memory;
  std::string shared_memory_directory;
  std::string shared_memory_group;
  MetricsConfig metrics;
  std::vector<TopicConfig> topics;
};

struct SubscriberOptions {
  From from;
  bool observe;
};

fanfare::Config to_current(const Config& config);
fanfare::SubscriberOptions to_current(const SubscriberOptions& options);

// Throws ConfigError if the file has a key that these structs cannot hold. Dropping it would run the program without a
// setting that its operator relies on.
Config from_file(const ConfigFile& file);

}  // namespace fanfare::v1_0
