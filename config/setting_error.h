// How validation tells the loader which key is at fault, so that the loader can add the file and line.
#pragma once

#include <fanfare/error.h>

#include <string>
#include <string_view>

#include "config/limits.h"
#include "config/text.h"

namespace fanfare {

// A path names a key or a section, as in `qkey`, `rails[0].cpu` or `topics["md.*"].buffer`.
inline std::string rail_path(size_t index) { return "rails[" + std::to_string(index) + ']'; }
inline std::string topic_path(std::string_view pattern) { return "topics[\"" + printable(pattern) + "\"]"; }
inline std::string key_path(const std::string& section, std::string_view key) {
  return section.empty() ? std::string{key} : section + '.' + std::string{key};
}

// `what()` is "path: complaint".
class SettingError : public ConfigError {
 public:
  SettingError(const std::string& path, const std::string& complaint)
      : ConfigError(path + ": " + complaint), path_size_(path.size()) {}

  std::string path() const { return {what(), path_size_}; }

 private:
  size_t path_size_;
};

inline void check_rail_count(size_t count) {
  if (count <= limits::kRails) return;
  throw SettingError("rails",
                     "there are " + std::to_string(count) + "; list at most " + std::to_string(limits::kRails));
}

}  // namespace fanfare
