#pragma once

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "transport/descriptor.h"

namespace fanfare::stand_in {

// A descriptor from which the library reads events, and which it closes. An event is the handle of what it concerns
// and, if it is asynchronous, its type.
class EventFile {
 public:
  enum Words : size_t { kCompletion = 1, kAsynchronous = 2 };

  explicit EventFile(Words words) : words_(words) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) std::abort();
    reader_ = ends[0];
    writer_ = Descriptor{ends[1]};
  }

  int descriptor() const { return reader_; }

  void post(uint64_t handle, uint64_t type = 0) const {
    const std::array event{handle, type};
    if (::write(writer_.get(), event.data(), words_ * sizeof handle) < 0) std::abort();
  }

  // Destroying an object takes back its unread events. Returns how many there were.
  uint32_t withdraw(uint64_t handle) const {
    int bytes = 0;
    ::ioctl(reader_, FIONREAD, &bytes);
    std::vector<uint64_t> unread(bytes / sizeof handle);
    if (bytes > 0 && ::read(reader_, unread.data(), bytes) != bytes) std::abort();
    uint32_t withdrawn = 0;
    for (size_t at = 0; at < unread.size(); at += words_) {
      if (unread[at] == handle) {
        ++withdrawn;
      } else {
        post(unread[at], unread[at + words_ - 1]);
      }
    }
    return withdrawn;
  }

 private:
  size_t words_;
  int reader_;
  Descriptor writer_;
};

}  // namespace fanfare::stand_in
