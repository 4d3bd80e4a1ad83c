#include "middleware/local/connection.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <cerrno>

namespace fanfare {
namespace {

constexpr size_t kMostFiles = 2;

// One letter with room for its descriptors.
struct Envelope {
  explicit Envelope(Letter& letter) : vector{&letter, sizeof letter} {
    header.msg_iov = &vector;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec vector;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostFiles * sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

Connection::Connection(Descriptor socket, int poller) : socket_(std::move(socket)), poller_(poller) {
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {}};
  ::epoll_ctl(poller_, EPOLL_CTL_ADD, socket_.get(), &event);
}

// A forked child may hold the socket too, so closing alone would not tell the peer.
Connection::~Connection() {
  ::epoll_ctl(poller_, EPOLL_CTL_DEL, socket_.get(), nullptr);
  ::shutdown(socket_.get(), SHUT_RDWR);
}

// A descriptor that cannot be copied is left out, and the peer then refuses the letter.
void Connection::send(const Letter& letter, std::initializer_list<int> files) {
  Parcel& parcel = unsent_.emplace_back(Parcel{letter, {}});
  for (const int file : files) {
    if (Descriptor copy{::fcntl(file, F_DUPFD_CLOEXEC, 0)}) parcel.files.push_back(std::move(copy));
  }
  if (unsent_.size() == 1) flush();
}

void Connection::flush() {
  for (; !unsent_.empty(); unsent_.pop_front()) {
    Parcel& parcel = unsent_.front();
    Envelope envelope{parcel.letter};
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(parcel.files.size() * sizeof(int));
    for (size_t i = 0; i < parcel.files.size(); ++i) {
      wire::store(reinterpret_cast<std::byte*>(CMSG_DATA(rights)) + i * sizeof(int), parcel.files[i].get());
    }
    envelope.header.msg_controllen = parcel.files.empty() ? 0 : CMSG_SPACE(parcel.files.size() * sizeof(int));
    const bool sent = ::sendmsg(socket_.get(), &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
    if (!sent && errno != EPIPE && errno != ECONNRESET) return;
  }
}

bool Connection::recall(Letter::Kind kind, uint64_t stream) {
  const auto is_it = [&](const Parcel& parcel) { return parcel.letter.kind == kind && parcel.letter.stream == stream; };
  return std::erase_if(unsent_, is_it) > 0;
}

std::optional<Parcel> Connection::receive() {
  Parcel parcel;
  Envelope envelope{parcel.letter};
  ssize_t size = -1;
  // A peer that dies with letters unread causes one ECONNRESET, ahead of those that it sent.
  for (int tries = 0; tries < 2 && !closed_; ++tries) {
    size = ::recvmsg(socket_.get(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size >= 0 || errno != ECONNRESET) break;
  }
  if (size < 0) return std::nullopt;
  for (cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header); rights != nullptr;
       rights = CMSG_NXTHDR(&envelope.header, rights)) {
    if (rights->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      parcel.files.emplace_back(wire::load<int>(reinterpret_cast<const std::byte*>(CMSG_DATA(rights)) + at));
    }
  }
  closed_ = size != sizeof(Letter) || parcel.letter.version != wire::kVersion;
  return closed_ ? std::nullopt : std::optional{std::move(parcel)};
}

}  // namespace fanfare
