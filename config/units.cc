#include "config/units.h"

#include <arpa/inet.h>
#include <fanfare/config.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "config/text.h"

namespace fanfare {
namespace {

struct Unit {
  std::string_view name;
  uint64_t scale;
};

// Formatting takes the first unit that divides the value.
constexpr auto kSizeUnits = std::to_array<Unit>({{"GiB", 1 << 30},
                                                 {"MiB", 1 << 20},
                                                 {"KiB", 1 << 10},
                                                 {"B", 1},
                                                 {"GB", 1'000'000'000},
                                                 {"MB", 1'000'000},
                                                 {"kB", 1000},
                                                 {"KB", 1000}});
constexpr auto kDurationUnits = std::to_array<Unit>({{"h", 3'600'000'000'000},
                                                     {"min", 60'000'000'000},
                                                     {"s", 1'000'000'000},
                                                     {"ms", 1'000'000},
                                                     {"us", 1000},
                                                     {"ns", 1},
                                                     {"m", 60'000'000'000},
                                                     {"µs", 1000}});

struct Quantity {
  std::string_view noun;
  std::span<const Unit> units;
  std::string_view suffix;  // After every unit.
  std::string_view example;
};

constexpr Quantity kSize{"size", kSizeUnits, "", "8MiB"};
constexpr Quantity kRate{"rate", kSizeUnits, "/s", "400MiB/s"};
constexpr Quantity kDuration{"duration", kDurationUnits, "", "500ms"};

std::string cure_for(const Quantity& quantity) {
  std::string cure = "write a number and a unit, such as " + std::string{quantity.example} + " (the units are";
  for (const Unit& unit : quantity.units) {
    cure.append(" ").append(unit.name).append(quantity.suffix);
    if (unit.scale == 1) break;
  }
  return cure + ')';
}

uint64_t parse(std::string_view text, const Quantity& quantity) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  std::string_view unit_name = text.substr(digits.size());
  if (unit_name.starts_with(' ')) unit_name.remove_prefix(1);

  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error == std::errc{} && end == digits.end()) {
    if (unit_name.empty()) refuse(text, "has no unit; " + cure_for(quantity));
    for (const Unit& unit : quantity.units) {
      if (unit_name != std::string{unit.name}.append(quantity.suffix)) continue;
      const double value = std::round(number * static_cast<double>(unit.scale));
      if (value >= 0x1p63) refuse(text, "is too large; write a smaller " + std::string{quantity.noun});
      return static_cast<uint64_t>(value);
    }
  }
  refuse(text, "is not a " + std::string{quantity.noun} + "; " + cure_for(quantity));
}

std::string format(uint64_t value, const Quantity& quantity) {
  const Unit& unit = *std::find_if(quantity.units.begin(), quantity.units.end(), [&](const Unit& candidate) {
    return candidate.scale == 1 || (value != 0 && value % candidate.scale == 0);
  });
  return std::to_string(value / unit.scale).append(unit.name).append(quantity.suffix);
}

PortRange parse_ports(std::string_view text, uint16_t least) {
  constexpr uint64_t kLastPort = 65'535;
  const size_t dash = text.find('-');
  const uint64_t first = parse_integer(text.substr(0, dash), least, kLastPort);
  const uint64_t last = dash == std::string_view::npos ? first : parse_integer(text.substr(dash + 1), first, kLastPort);
  return {static_cast<uint16_t>(first), static_cast<uint16_t>(last)};
}

}  // namespace

uint64_t parse_integer(std::string_view text, uint64_t least, uint64_t most) {
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  const std::string_view digits = text.substr(hex ? 2 : 0);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, hex ? 16 : 10);
  if (error == std::errc{} && end == digits.end() && value >= least && value <= most) return value;

  const auto spell = [&](uint64_t bound) { return hex ? format_hex(bound, 1) : std::to_string(bound); };
  const std::string cause = end == digits.end() && !digits.empty() ? "is out of range" : "is not a whole number";
  refuse(text, cause + "; write one from " + spell(least) + " to " + spell(most));
}

std::string format_hex(uint64_t value, int digits) {
  std::array<char, 16> text{};
  char* const end = std::to_chars(text.begin(), text.end(), value, 16).ptr;
  return std::string{"0x"}.append(std::max<ptrdiff_t>(digits - (end - text.begin()), 0), '0').append(text.begin(), end);
}

PortRange parse_port_range(std::string_view text) {
  try {
    return parse_ports(text, 1);
  } catch (const ConfigError&) {
    refuse(text, "is not a port from 1 to 65535, or a rising range of them; write it as in 17381-17389");
  }
}

std::string format_port_range(PortRange ports) {
  return std::to_string(ports.first) + (ports.last == ports.first ? "" : '-' + std::to_string(ports.last));
}

ListenAddress parse_listen_address(std::string_view text) {
  const std::string cure = "write it as in 127.0.0.1:9464, or with a range of ports as in 0.0.0.0:9464-9479";
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0) refuse(text, "needs an address and a port; " + cure);
  try {
    const PortRange ports = parse_ports(text.substr(colon + 1), 0);
    return {std::string{text.substr(0, colon)}, ports};
  } catch (const ConfigError&) {
    refuse(text, "does not end in a port or a rising range of ports; " + cure);
  }
}

uint64_t parse_size(std::string_view text) { return parse(text, kSize); }
std::string format_size(uint64_t bytes) { return format(bytes, kSize); }

uint64_t parse_rate(std::string_view text) { return parse(text, kRate); }
std::string format_rate(uint64_t bytes_a_second) { return format(bytes_a_second, kRate); }

std::chrono::nanoseconds parse_duration(std::string_view text) {
  return text == "never" ? kNever : std::chrono::nanoseconds{parse(text, kDuration)};
}

std::string format_duration(std::chrono::nanoseconds duration) {
  if (duration == kNever) return "never";
  return duration.count() < 0 ? std::to_string(duration.count()) + "ns" : format(duration.count(), kDuration);
}

uint32_t parse_ipv4(std::string_view text) {
  in_addr address{};
  if (!is_printable(text) || inet_pton(AF_INET, std::string{text}.c_str(), &address) != 1) {
    refuse(text, "is not an IPv4 address; write four numbers from 0 to 255, joined by dots");
  }
  return ntohl(address.s_addr);
}

std::string format_ipv4(uint32_t address) {
  const in_addr network_order{htonl(address)};
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &network_order, text.data(), text.size());
}

}  // namespace fanfare
