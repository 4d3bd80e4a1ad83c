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

// A column that is left out has width 0.
std::vector<size_t> fit(const std::vector<Column>& columns, std::vector<size_t> widths, size_t gap, size_t width) {
  const auto too_wide = [&] {
    const auto add = [&](size_t sum, size_t column) { return column == 0 ? sum : sum + column + gap; };
    return std::accumulate(widths.begin(), widths.end(), size_t{0}, add) > width + gap;
  };
  for (size_t i = columns.size(); i-- > 0 && too_wide();) {
    if (columns[i].kind == Column::kExtra) widths[i] = 0;
  }
  while (too_wide()) {
    size_t* widest = nullptr;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].kind == Column::kText && (widest == nullptr || widths[i] > *widest)) widest = &widths[i];
    }
    if (widest == nullptr || *widest <= kNarrowestText) break;
    --*widest;
  }
  return widths;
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

std::vector<std::string> tabulate(const std::vector<Column>& columns, const std::vector<std::vector<std::string>>& rows,
                                  size_t width) {
  std::vector<std::vector<std::string>> cells(1);
  for (const Column& column : columns) cells[0].push_back(column.title);
  cells.insert(cells.end(), rows.begin(), rows.end());

  std::vector<size_t> widths(columns.size());
  for (const auto& row : cells) {
    for (size_t i = 0; i < columns.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  const size_t gap = width < 100 ? 1 : 2;
  widths = fit(columns, widths, gap, width);

  std::vector<std::string> lines;
  for (const auto& row : cells) {
    std::string line;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string cell = clip(row[i], widths[i]);
      const std::string padding(widths[i] - width_of(cell), ' ');
      line += (columns[i].kind == Column::kText ? cell + padding : padding + cell) + std::string(gap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    lines.push_back(clip(line, width));
  }
  return lines;
}

}  // namespace fanfare::top
