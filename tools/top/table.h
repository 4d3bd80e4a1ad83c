// Lays text out for a terminal of a given width. Whatever a terminal would obey is escaped on the way in.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/table.h"

namespace fanfare::top {

// In terminal cells: a Chinese character takes two.
size_t width_of(std::string_view text);

// Ends in `~` if it had to be cut.
std::string clip(std::string_view text, size_t width);

// Breaks between words. Later lines are indented by `indent`.
std::vector<std::string> wrap(std::string_view text, size_t width, size_t indent);

struct Column {
  enum Kind {
    kText,    // The widest is cut first when space is short.
    kNumber,  // Right-aligned, and never cut.
    kExtra,   // A number that is shown only if everything fits.
  };

  std::string title;
  Kind kind = kText;
};

// The titles, then a line for each row, which has a cell for each column.
std::vector<std::string> tabulate(const std::vector<Column>& columns, const cli::Table& rows, size_t width);

}  // namespace fanfare::top
