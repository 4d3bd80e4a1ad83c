#pragma once

#include <limits>
#include <string>
#include <vector>

#include "tools/top/view.h"

namespace fanfare::top {

struct ScreenSize {
  static constexpr size_t kUnlimited = std::numeric_limits<uint16_t>::max();

  size_t columns = kUnlimited;
  size_t rows = kUnlimited;
};

struct Line {
  enum Style { kPlain, kHeading, kAlarm };

  std::string text;  // Free of control characters.
  Style style = kPlain;
};

// "prod: 3 nodes, 9 channels, 1 problem".
std::string summary(const View& view);

// When rows are short, each section keeps its worst and says how many it left out.
std::vector<Line> draw(const View& view, ScreenSize size);

}  // namespace fanfare::top
