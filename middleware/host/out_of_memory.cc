#include "middleware/host/out_of_memory.h"

namespace fanfare {
namespace {

// Never destroyed, because a static node may outlive any other static.
const Error& out_of_memory() {
  static const Error* const error = new Error(
      "the process is out of memory. Free some, or raise its limit (ulimit -v or -d, or ulimit -l after mlockall), and "
      "call again");
  return *error;
}

[[gnu::constructor]] void make_error_at_load() { out_of_memory(); }

}  // namespace

// A copy shares the text.
void throw_out_of_memory() { throw Error{out_of_memory()}; }

}  // namespace fanfare
