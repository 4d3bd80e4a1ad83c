#include "tools/top/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <string_view>

namespace fanfare::top {
namespace {

constexpr std::string_view kEnterScreen = "\x1b[?1049h\x1b[?25l";  // The alternate one, without a cursor.
constexpr std::string_view kLeaveScreen = "\x1b[?25h\x1b[?1049l";
constexpr std::string_view kHome = "\x1b[H";
constexpr std::string_view kClearLine = "\x1b[2K";
constexpr std::string_view kClearBelow = "\x1b[J";
constexpr std::string_view kReverse = "\x1b[7m";
constexpr std::string_view kRed = "\x1b[31m";
constexpr std::string_view kNormal = "\x1b[m";

std::string_view environment(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

ScreenSize output_size() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {};
  return {size.ws_col, size.ws_row};
}

bool Terminal::is_available() { return ::isatty(STDOUT_FILENO) != 0 && environment("TERM") != "dumb"; }

Terminal::Terminal() : colour_(environment("NO_COLOR").empty()) {
  if (termios modes{}; ::tcgetattr(STDIN_FILENO, &modes) == 0) {
    saved_ = modes;
    modes.c_lflag &= ~(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VSUSP] = modes.c_cc[VQUIT] = _POSIX_VDISABLE;  // Either would leave the shell on this screen.
    ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  std::cout << kEnterScreen << std::flush;
}

Terminal::~Terminal() {
  std::cout.clear();
  std::cout << kLeaveScreen << std::flush;
  if (saved_) ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &*saved_);
}

// Each line is cleared before it is written: clearing after would erase the last cell of one that fills its row.
void Terminal::show(const std::vector<Line>& lines) const {
  std::string frame{kHome};
  for (const Line& line : lines) {
    if (&line != lines.data()) frame += "\r\n";
    frame += &line == &lines.back() ? kClearBelow : kClearLine;
    if (line.style == Line::kHeading) frame += kReverse;
    if (line.style == Line::kAlarm && colour_) frame += kRed;
    frame += line.text;
    frame += kNormal;
  }
  std::cout << frame << std::flush;
}

bool Terminal::wait_for_quit(std::chrono::milliseconds timeout) const {
  pollfd input{.fd = saved_ ? STDIN_FILENO : -1, .events = POLLIN};
  if (::poll(&input, 1, static_cast<int>(timeout.count())) <= 0) return false;
  char key = 0;
  return ::read(STDIN_FILENO, &key, 1) <= 0 || key == 'q';
}

}  // namespace fanfare::top
