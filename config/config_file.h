// A loaded configuration that still knows where each setting came from. Any thread may use its own copy.
#pragma once

#include <fanfare/config.h>

#include <map>
#include <string>
#include <string_view>

namespace fanfare {

struct ConfigFile {
  // As on Config.
  static ConfigFile load(const std::string& path);
  static ConfigFile parse(std::string_view yaml, const std::string& origin);

  // "origin:line: " for a path such as `topics` or `rails[0].cpu`, or nothing if the file does not set it.
  std::string place_of(const std::string& path) const;

  Config config;
  std::string origin;
  std::map<std::string, int> lines;  // By path.
};

}  // namespace fanfare
