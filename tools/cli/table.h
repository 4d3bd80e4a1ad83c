#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace fanfare::cli {

using Table = std::vector<std::vector<std::string>>;

// Lines of aligned columns, each after `margin`. Columns from `first_number` on are aligned to the right.
inline std::string format_table(const Table& rows, std::string_view margin, size_t first_number = SIZE_MAX) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    text += margin;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      text.append(i >= first_number ? padding + row[i] : row[i] + padding).append("  ");
    }
    text.erase(text.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

}  // namespace fanfare::cli
