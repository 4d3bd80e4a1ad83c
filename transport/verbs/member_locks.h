#pragma once

#include "transport/descriptor.h"
#include "transport/verbs/handles.h"

namespace fanfare::verbs {

// The subnet administrator keeps one membership per port and group, with no count, so any process's leave would
// unsubscribe all. The kernel keeps the count instead: each member holds a shared lock on the group's byte of one empty
// file per port, and loses it when it dies. No call waits.
class MemberLocks {
 public:
  // Throws Error.
  MemberLocks(const std::string& directory, const Gid& port);

  // False while another process is leaving the group on the port's behalf.
  bool try_enter(const Gid& group) const;

  // Gives up the share. If true no member is left, and none can enter until `release`.
  bool exit_as_last(const Gid& group) const;

  void release(const Gid& group) const;

 private:
  bool set(const Gid& group, short type) const;

  Descriptor file_;
};

}  // namespace fanfare::verbs
