// Which processes may map a node's logs: its own user's, and those in `shared_memory_group`.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "transport/descriptor.h"

namespace fanfare {

class Trust {
 public:
  // `group` is a name, a number or empty. Throws ConfigError.
  explicit Trust(const std::string& group);

  bool has_group() const { return group_.has_value(); }

  // Why the process at the other end of a Unix socket is not trusted, or nothing if it is.
  std::optional<std::string> objection_to(const Descriptor& socket) const;

 private:
  bool is_in_group(const Descriptor& socket, gid_t primary) const;

  std::optional<gid_t> group_;

  // What every id that this user namespace does not map appears as. It proves nothing.
  std::optional<uid_t> overflow_user_;
  std::optional<gid_t> overflow_group_;
};

}  // namespace fanfare
