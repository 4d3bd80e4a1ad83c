// A rail whose interface, address or RDMA device the host does not have.
#pragma once

#include <fanfare/error.h>

namespace fanfare {

// Either the rail's settings have a typo, or what they name has yet to appear.
class Absent : public Error {
 public:
  using Error::Error;
};

// What opening such a rail does: throw Absent, or give a transport that is down until the host has what it lacks.
enum class IfAbsent { kThrow, kWait };

}  // namespace fanfare
