#pragma once

#include <termios.h>

#include <chrono>
#include <optional>
#include <vector>

#include "tools/top/screen.h"

namespace fanfare::top {

// Standard output's size, which is unlimited unless it is a terminal.
ScreenSize output_size();

// Takes over the terminal on standard output, and gives it back as it was.
class Terminal {
 public:
  static bool is_available();

  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  void show(const std::vector<Line>& lines) const;

  // Waits for up to `timeout`, and returns whether `q` was pressed or the terminal has gone.
  bool wait_for_quit(std::chrono::milliseconds timeout) const;

 private:
  std::optional<termios> saved_;  // Standard input's, if that is a terminal.
  bool colour_;
};

}  // namespace fanfare::top
