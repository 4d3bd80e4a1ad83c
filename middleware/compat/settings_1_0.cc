#include "middleware/compat/settings_1_0.h"

#include <algorithm>
#include <map>

#include "config/keys_1_0.h"
#include "config/setting_error.h"

namespace fanfare::v1_0 {
namespace {

// Each conversion serves both directions.

template <typename To, typename Source>
To convert_rail(const Source& from) {
  To to{};
  to.transport = from.transport;
  to.interface = from.interface;
  to.subnet = from.subnet;
  to.cpu = from.cpu;
  to.packet_size = from.packet_size;
  to.traffic_class = from.traffic_class;
  to.hop_limit = from.hop_limit;
  to.udp_port = from.udp_port;
  to.socket_buffer = from.socket_buffer;
  to.send_offload = from.send_offload;
  to.receive_offload = from.receive_offload;
  to.join = from.join;
  to.device = from.device;
  to.port = from.port;
  to.pkey = from.pkey;
  to.service_level = from.service_level;
  to.gid_index = from.gid_index;
  to.receive_queue = from.receive_queue;
  to.xdp_mode = from.xdp_mode;
  to.queues = from.queues;
  return to;
}

template <typename To, typename Source>
To convert_topic(const Source& from) {
  To to{};
  to.pattern = from.pattern;
  to.channels = from.channels;
  to.group = from.group;
  to.buffer = from.buffer;
  to.delivery = from.delivery;
  to.slow_subscriber = from.slow_subscriber;
  to.evict_after = from.evict_after;
  to.lifespan = from.lifespan;
  to.priority = from.priority;
  to.rate_limit = from.rate_limit;
  to.repair_budget = from.repair_budget;
  to.timestamps = from.timestamps;
  to.type = from.type;
  return to;
}

template <typename To, typename Source>
To convert_config(const Source& from) {
  To to{};
  to.domain = from.domain;
  to.name = from.name;
  to.groups = from.groups;
  to.group_base = from.group_base;
  to.qkey = from.qkey;
  for (const auto& rail : from.rails) to.rails.push_back(convert_rail<typename decltype(to.rails)::value_type>(rail));
  to.redundancy = from.redundancy;
  to.threading = from.threading;
  to.idle = from.idle;
  to.housekeeping_cpus = from.housekeeping_cpus;
  to.memory_limit = from.memory_limit;
  to.shared_memory = from.shared_memory;
  to.shared_memory_directory = from.shared_memory_directory;
  to.shared_memory_group = from.shared_memory_group;
  to.metrics.listen = from.metrics.listen;
  for (const auto& topic : from.topics)
    to.topics.push_back(convert_topic<typename decltype(to.topics)::value_type>(topic));
  return to;
}

// The lines of the file's keys that release 1.0 lacks, by path.
std::map<std::string, int> later_keys(const ConfigFile& file) {
  std::map<std::string, int> later = file.lines;
  const auto erase_known = [&later](const std::string& path, const auto& section) {
    later.erase(path);
    for (const std::string_view name : keys_in_1_0(section)) later.erase(key_path(path, name));
  };
  erase_known("", file.config);
  erase_known("metrics", file.config.metrics);
  for (size_t i = 0; i < file.config.rails.size(); ++i) erase_known(rail_path(i), file.config.rails[i]);
  for (const fanfare::TopicConfig& topic : file.config.topics) erase_known(topic_path(topic.pattern), topic);
  return later;
}

}  // namespace

fanfare::Config to_current(const Config& config) { return convert_config<fanfare::Config>(config); }

fanfare::SubscriberOptions to_current(const SubscriberOptions& options) {
  return {.from = options.from, .observe = options.observe};
}

Config from_file(const ConfigFile& file) {
  const std::map<std::string, int> later = later_keys(file);
  const auto first = std::min_element(later.begin(), later.end(), [](auto& a, auto& b) { return a.second < b.second; });
  if (first != later.end()) {
    throw ConfigError(file.place_of(first->first) + first->first +
                      ": this program was built against Fanfare 1.0, which has no such key; "
                      "rebuild the program, or remove the key");
  }
  return convert_config<Config>(file.config);
}

}  // namespace fanfare::v1_0
