// This host's HCA ports, for people and tools. Any thread; it asks the kernel, so it can wait.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fanfare::verbs {

struct SurveyedPort {
  std::string device;
  uint8_t number = 1;
  std::string state;
  bool infiniband = true;
  double rate_gbps = 0;
  uint32_t mtu = 0;
  std::vector<std::string> gids;  // Each with its index and, on RoCE, its version.
  int numa_node = -1;
  std::string interface;
  std::vector<std::string> addresses;
  bool ud_multicast = false;
  uint32_t max_groups = 0;
};

std::vector<SurveyedPort> survey_ports();

}  // namespace fanfare::verbs
