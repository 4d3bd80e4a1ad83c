#include "middleware/local/connection.h"

#include <fcntl.h>

namespace fanfare {

// A descriptor that cannot be copied is left out, and the peer then refuses the letter.
void Connection::send(const Letter& letter, std::initializer_list<int> files) {
  Parcel& parcel = unsent_.emplace_back(Parcel{letter, {}});
  for (const int file : files) {
    if (Descriptor copy{::fcntl(file, F_DUPFD_CLOEXEC, 0)}) parcel.files.push_back(std::move(copy));
  }
  if (unsent_.size() == 1) flush();
}

void Connection::flush() {
  while (!unsent_.empty() && socket_->send(unsent_.front())) unsent_.pop_front();
}

bool Connection::recall(Letter::Kind kind, uint64_t subscriber, uint64_t stream) {
  const auto is_it = [&](const Parcel& parcel) {
    return parcel.letter.kind == kind && parcel.letter.subscriber == subscriber && parcel.letter.stream == stream;
  };
  return std::erase_if(unsent_, is_it) > 0;
}

}  // namespace fanfare
