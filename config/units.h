// Numbers as people write them. Each `parse_` throws ConfigError with the text and the cure, and reads what the
// matching `format_` writes. Any thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace fanfare {

// Decimal, or hexadecimal after 0x.
uint64_t parse_integer(std::string_view text, uint64_t least, uint64_t most);
std::string format_hex(uint64_t value, int digits);

// "64KiB", "1.5 MB".
uint64_t parse_size(std::string_view text);
std::string format_size(uint64_t bytes);

// "400MiB/s", in bytes a second.
uint64_t parse_rate(std::string_view text);
std::string format_rate(uint64_t bytes_a_second);

// "30ms", "1.5s", or "never" for kNever.
std::chrono::nanoseconds parse_duration(std::string_view text);
std::string format_duration(std::chrono::nanoseconds duration);

struct PortRange {
  uint16_t first;
  uint16_t last;
};

// "17381" or "17381-17389".
PortRange parse_port_range(std::string_view text);
std::string format_port_range(PortRange ports);

struct ListenAddress {
  std::string host;
  PortRange ports;  // Port 0 lets the kernel choose.
};

// "127.0.0.1:9464" or "0.0.0.0:9464-9479".
ListenAddress parse_listen_address(std::string_view text);

// Dotted decimal, in host order.
uint32_t parse_ipv4(std::string_view text);
std::string format_ipv4(uint32_t address);

}  // namespace fanfare
