#include "tools/top/table.h"

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <clocale>
#include <cwchar>
#include <numeric>
#include <sstream>

#include "config/text.h"

namespace fanfare::top {
namespace {

constexpr size_t kNarrowestText = 4;

// Takes one character from the front of printable text, and returns its width.
size_t take_character(std::string_view& text) {
  static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const char* next = text.data();
  const auto character = boost::locale::utf::utf_traits<char>::decode(next, text.data() + text.size());
  text.remove_prefix(next - text.data());
  const locale_t previous = ::uselocale(utf8);
  const int width = ::wcwidth(static_cast<wchar_t>(character));
  ::uselocale(previous);
  return width < 0 ? 1 : width;
}

void fit(cli::TableLayout& layout, const std::vector<Column>& columns, size_t width) {
  const auto too_wide = [&] {
    const auto add = [&](size_t sum, const auto& column) {
      return column.hidden ? sum : sum + column.width + layout.gap;
    };
    return std::accumulate(layout.columns.begin(), layout.columns.end(), size_t{0}, add) > width + layout.gap;
  };
  for (size_t i = columns.size(); i-- > 0 && too_wide();) {
    if (columns[i].kind == Column::kExtra) layout.columns[i].hidden = true;
  }
  while (too_wide()) {
    size_t* widest = nullptr;
    for (size_t i = 0; i < columns.size(); ++i) {
      size_t& column = layout.columns[i].width;
      if (columns[i].kind == Column::kText && (widest == nullptr || column > *widest)) widest = &column;
    }
    if (widest == nullptr || *widest <= kNarrowestText) break;
    --*widest;
  }
}

}  // namespace

size_t width_of(std::string_view text) {
  const std::string safe = printable(text);
  size_t width = 0;
  for (std::string_view rest = safe; !rest.empty();) width += take_character(rest);
  return width;
}

std::string clip(std::string_view text, size_t width) {
  std::string safe = printable(text);
  if (width_of(safe) <= width) return safe;
  std::string_view rest = safe;
  size_t kept = 0;
  for (size_t used = take_character(rest); used < width; used += take_character(rest)) kept = safe.size() - rest.size();
  return safe.substr(0, kept) + '~';
}

std::vector<std::string> wrap(std::string_view text, size_t width, size_t indent) {
  std::vector<std::string> lines(1);
  std::istringstream words{printable(text)};
  for (std::string word; words >> word;) {
    if (lines.back().empty()) {
      lines.back() = word;
    } else if (width_of(lines.back()) + 1 + width_of(word) <= width) {
      lines.back() += ' ' + word;
    } else {
      lines.push_back(std::string(indent, ' ') + word);
    }
  }
  for (std::string& line : lines) line = clip(line, width);
  return lines;
}

std::vector<std::string> tabulate(const std::vector<Column>& columns, const cli::Table& rows, size_t width) {
  cli::Table cells(1);
  for (const Column& column : columns) cells[0].push_back(column.title);
  cells.insert(cells.end(), rows.begin(), rows.end());

  cli::TableLayout layout{cells, width_of};
  layout.gap = width < 100 ? 1 : 2;
  for (size_t i = 0; i < columns.size(); ++i) {
    layout.columns[i].right_aligned = columns[i].kind != Column::kText;
    layout.columns[i].hidden = layout.columns[i].width == 0;
  }
  fit(layout, columns, width);

  std::vector<std::string> lines;
  for (cli::Row& row : cells) {
    for (size_t i = 0; i < columns.size(); ++i) row[i] = clip(row[i], layout.columns[i].width);
    lines.push_back(clip(layout.format(row), width));
  }
  return lines;
}

}  // namespace fanfare::top
