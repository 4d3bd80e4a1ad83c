#pragma once

#include <chrono>

namespace fanfare {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::nanoseconds;

inline constexpr Instant kEndOfTime = Instant::max();

// `from + wait`, where the wait may be kNever.
constexpr Instant after(Instant from, Duration wait) { return wait >= kEndOfTime - from ? kEndOfTime : from + wait; }

}  // namespace fanfare
