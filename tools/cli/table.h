// Text in aligned columns, for every command.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fanfare::cli {

using Row = std::vector<std::string>;
using Table = std::vector<Row>;

struct TableLayout {
  struct Column {
    size_t width = 0;  // No cell may be wider.
    bool right_aligned = false;
    bool hidden = false;
  };

  using Measure = size_t (*)(std::string_view cell);

  static size_t bytes_of(std::string_view cell) { return cell.size(); }

  // Makes each column as wide as its widest cell.
  explicit TableLayout(const Table& rows, Measure measure_cell = bytes_of) : measure(measure_cell) {
    for (const Row& row : rows) {
      columns.resize(std::max(columns.size(), row.size()));
      for (size_t i = 0; i < row.size(); ++i) columns[i].width = std::max(columns[i].width, measure(row[i]));
    }
  }

  // One line, with no space or newline at its end.
  std::string format(const Row& row, std::string_view margin = "") const {
    std::string line{margin};
    for (size_t i = 0; i < row.size(); ++i) {
      if (columns[i].hidden) continue;
      const std::string padding(columns[i].width - measure(row[i]), ' ');
      line.append(columns[i].right_aligned ? padding + row[i] : row[i] + padding).append(gap, ' ');
    }
    return line.erase(line.find_last_not_of(' ') + 1);
  }

  Measure measure;
  std::vector<Column> columns;
  size_t gap = 2;
};

// Lines of aligned columns, each after `margin`. Columns from `first_number` on are aligned to the right.
inline std::string format_table(const Table& rows, std::string_view margin, size_t first_number = SIZE_MAX) {
  TableLayout layout{rows};
  for (size_t i = first_number; i < layout.columns.size(); ++i) layout.columns[i].right_aligned = true;
  std::string text;
  for (const Row& row : rows) text.append(layout.format(row, margin)).append("\n");
  return text;
}

}  // namespace fanfare::cli
