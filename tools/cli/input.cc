#include "tools/cli/input.h"

#include <fanfare/error.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "config/text.h"

namespace fanfare::cli {

Input::Input(std::string path, bool keep)
    : path_(std::move(path)), name_(path_ == "-" ? "standard input" : printable(path_)) {
  open();
  struct stat status {};
  fstat(source_.get(), &status);
  if (S_ISDIR(status.st_mode)) throw Error(name_ + " is a directory; name the files in it");
  if (S_ISREG(status.st_mode)) {
    start_ = lseek(source_.get(), 0, SEEK_CUR);
    size_ = status.st_size - start_;
    reopens_ = path_ != "-";
    if (reopens_) source_ = {};
  } else if (keep) {
    kept_ = Descriptor{memfd_create("fanfare-input", MFD_CLOEXEC)};
    if (!kept_) fail("save it to a file first");
  }
}

std::optional<size_t> Input::read(std::span<char> into, std::chrono::milliseconds patience) {
  if (!source_) open();
  pollfd watched{source_.get(), POLLIN, 0};
  if (::poll(&watched, 1, static_cast<int>(patience.count())) <= 0) return std::nullopt;

  const ssize_t size = ::read(source_.get(), into.data(), into.size());
  if (size < 0 && (errno == EINTR || errno == EAGAIN)) return std::nullopt;
  if (size < 0) fail("give a file that can be read");
  if (kept_ && ::write(kept_.get(), into.data(), size) != size) fail("save it to a file first");
  if (size == 0) end_pass();
  return size;
}

// O_NONBLOCK keeps a named pipe from holding the program until it has a writer.
void Input::open() {
  source_ = Descriptor{path_ == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (!source_) fail("check its path and permissions, or pipe in the text to send");
}

void Input::end_pass() {
  if (kept_) {
    size_ = lseek(kept_.get(), 0, SEEK_CUR);
    source_ = std::exchange(kept_, {});
  }
  if (reopens_) {
    source_ = {};
  } else {
    lseek(source_.get(), start_, SEEK_SET);
  }
}

void Input::fail(const std::string& cure) const {
  throw Error("cannot read " + name_ + ": " + std::generic_category().message(errno) + "; " + cure);
}

}  // namespace fanfare::cli
