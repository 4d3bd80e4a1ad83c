// What the programs in this folder share. They stand for users' programs, and so see only the public API.
#pragma once

#include <fanfare/fanfare.h>
#include <fanfare/fanfare_c.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>

// Ends the process with status 1, at once.
#define REQUIRE(condition) (static_cast<bool>(condition) ? void() : ::fanfare::test::fail(__LINE__, #condition))

namespace fanfare::test {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

// Reached only when a test fails.
inline constexpr std::chrono::seconds kPatience{60};

// Allocates nothing.
inline void say(std::string_view line) { std::fprintf(stderr, "%.*s\n", static_cast<int>(line.size()), line.data()); }

inline void print_log(LogLevel /*level*/, std::string_view line) { say(line); }

[[noreturn]] inline void fail(int line, const char* condition) {
  std::fprintf(stderr, "line %d: expected %s\n", line, condition);
  ::_exit(1);
}

// The test sends SIGUSR1 when the program should go on. Block it first, before any thread starts.
inline sigset_t block_cues() {
  sigset_t cue;
  ::sigemptyset(&cue);
  ::sigaddset(&cue, SIGUSR1);
  ::pthread_sigmask(SIG_BLOCK, &cue, nullptr);
  return cue;
}

inline void await_cue() {
  const sigset_t cue = block_cues();
  const timespec limit{.tv_sec = kPatience.count(), .tv_nsec = 0};
  REQUIRE(::sigtimedwait(&cue, nullptr, &limit) == SIGUSR1);
}

}  // namespace fanfare::test
