#include "middleware/local/connection.h"

#include <fcntl.h>

namespace fanfare {

// A descriptor that cannot be copied is left out, and the peer then refuses the message.
void Connection::send(const LocalMessage& message, std::initializer_list<int> files) {
  LocalMessageWithFds& datagram = unsent_.emplace_back(LocalMessageWithFds{message, {}});
  for (const int file : files) {
    if (Descriptor copy{::fcntl(file, F_DUPFD_CLOEXEC, 0)}) datagram.files.push_back(std::move(copy));
  }
  if (unsent_.size() == 1) flush();
}

void Connection::flush() {
  while (!unsent_.empty() && socket_->send(unsent_.front())) unsent_.pop_front();
}

bool Connection::recall(LocalMessage::Kind kind, uint64_t subscriber, uint64_t stream) {
  const auto is_recalled = [&](const LocalMessageWithFds& datagram) {
    return datagram.message.kind == kind && datagram.message.subscriber == subscriber &&
           datagram.message.stream == stream;
  };
  return std::erase_if(unsent_, is_recalled) > 0;
}

}  // namespace fanfare
