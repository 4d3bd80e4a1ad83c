#include "tools/top/figures.h"

#include <cmath>
#include <initializer_list>
#include <iomanip>
#include <sstream>

namespace fanfare::top {
namespace {

struct Unit {
  double size;
  std::string_view suffix;
};

// In the largest unit that it reaches. The units rise.
std::string scaled(double value, std::initializer_list<Unit> units) {
  Unit best = *units.begin();
  for (const Unit& unit : units) {
    if (value >= unit.size) best = unit;
  }
  const double shown = value / best.size;
  const bool needs_tenths = shown < 99.95 && std::llround(shown * 10) % 10 != 0;
  std::ostringstream out;
  out << std::fixed << std::setprecision(needs_tenths ? 1 : 0) << shown << best.suffix;
  return out.str();
}

}  // namespace

std::string count_text(double count) {
  return scaled(count, {{1, ""}, {1e3, "k"}, {1e6, "M"}, {1e9, "G"}, {1e12, "T"}});
}

std::string bytes_text(double bytes) {
  return scaled(std::round(bytes), {{1, "B"}, {0x1p10, "KiB"}, {0x1p20, "MiB"}, {0x1p30, "GiB"}, {0x1p40, "TiB"}});
}

std::string duration_text(Duration duration) {
  return scaled(std::chrono::duration<double>{duration}.count(),
                {{1e-6, "us"}, {1e-3, "ms"}, {1, "s"}, {60, "min"}, {3600, "h"}, {86'400, "d"}});
}

std::string percent_text(double fraction) { return scaled(std::round(std::fmin(fraction, 1) * 100), {{1, "%"}}); }

std::string id_text(uint64_t id) {
  std::ostringstream out;
  out << std::hex << std::setw(16) << std::setfill('0') << id;
  return out.str();
}

std::string counted(uint64_t count, std::string_view noun) {
  return count_text(static_cast<double>(count)) + " " + std::string{noun} + (count == 1 ? "" : "s");
}

}  // namespace fanfare::top
