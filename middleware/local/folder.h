#pragma once

#include <dirent.h>

#include <memory>
#include <string>
#include <vector>

namespace fanfare {

// The names in a folder, or none if it cannot be read. std::filesystem's iterator aborts when memory is short.
inline std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder{::opendir(path.c_str()), ::closedir};
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) names.emplace_back(entry->d_name);
  return names;
}

}  // namespace fanfare
