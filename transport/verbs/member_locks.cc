#include "transport/verbs/member_locks.h"

#include <endian.h>
#include <sys/stat.h>

#include "transport/close_on_fork.h"

namespace fanfare::verbs {

MemberLocks::MemberLocks(const std::string& directory, const Gid& port) {
  const std::string path = directory + "/fanfare-port-" + hex(be64toh(to_verbs(port).global.interface_id)) + ".lock";
  constexpr int kFlags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
  constexpr mode_t kEveryUser = 0666;
  // In two steps, because in a sticky directory O_CREAT is refused on another user's file.
  file_ = Descriptor{::open(path.c_str(), kFlags | O_CREAT | O_EXCL, kEveryUser)};
  if (file_) {
    ::fchmod(file_.get(), kEveryUser);
  } else if (errno == EEXIST) {
    file_ = Descriptor{::open(path.c_str(), kFlags)};
  }
  if (!file_) {
    throw Error("cannot open " + path + ", where processes count a port's memberships: " + error_text() +
                ". Set `shared_memory_directory` to a directory that all of them can write");
  }
  close_on_fork(file_.get());
}

bool MemberLocks::try_enter(const Gid& group) const { return set(group, F_RDLCK); }

bool MemberLocks::exit_as_last(const Gid& group) const {
  // Do not upgrade the lock in place: two members leaving together would each see the other, and neither would be last.
  release(group);
  return set(group, F_WRLCK);
}

void MemberLocks::release(const Gid& group) const { set(group, F_UNLCK); }

bool MemberLocks::set(const Gid& group, short type) const {
  // The partition (15 bits), the domain (32) and the group's index (15) fit a file offset with nothing lost.
  const uint64_t tail = be64toh(to_verbs(group).global.interface_id);
  const uint64_t partition = (uint64_t{group[4]} << 8 | group[5]) & 0x7fff;
  const uint64_t offset = partition << 47 | (tail >> 32) << 15 | (tail & 0x7fff);
  flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(offset), .l_len = 1};
  return ::fcntl(file_.get(), F_OFD_SETLK, &range) == 0;
}

}  // namespace fanfare::verbs
