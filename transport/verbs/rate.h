// Link rates in Gb/s, as they are sold: an EDR port is 100, although it signals at 103.125.
#pragma once

#include <infiniband/verbs.h>

#include <map>

namespace fanfare::verbs {

// 0 if the width or the speed is unknown.
inline double rate_gbps(const ibv_port_attr& port) {
  const std::map<int, double> lanes{{1, 1}, {2, 4}, {4, 8}, {8, 12}, {16, 2}};
  const std::map<int, double> lane_gbps{{1, 2.5}, {2, 5}, {4, 10}, {8, 10}, {16, 14}, {32, 25}, {64, 50}, {128, 100}};
  if (!lanes.contains(port.active_width) || !lane_gbps.contains(port.active_speed)) return 0;
  return lanes.at(port.active_width) * lane_gbps.at(port.active_speed);
}

// By InfiniBand's code for a rate, which address handles, the subnet administrator and OpenSM's files all use.
inline std::map<int, double> rates_by_code() {
  return {{2, 2.5},  {3, 10},  {4, 30},  {5, 5},    {6, 20},   {7, 40},   {8, 60},   {9, 80},
          {10, 120}, {11, 14}, {12, 56}, {13, 112}, {14, 168}, {15, 25},  {16, 100}, {17, 200},
          {18, 300}, {19, 28}, {20, 50}, {21, 400}, {22, 600}, {23, 800}, {24, 1200}};
}

}  // namespace fanfare::verbs
