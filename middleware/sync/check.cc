#include "middleware/sync/check.h"

#include <cstdio>
#include <cstdlib>

namespace fanfare {

void abort_with(const char* file, int line, const char* condition) {
  std::fprintf(stderr, "fanfare: %s:%d: the check `%s` failed. This is a bug in Fanfare\n", file, line, condition);
  std::abort();
}

}  // namespace fanfare
