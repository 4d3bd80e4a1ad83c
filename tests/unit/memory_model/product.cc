// The product's sources that the scenarios run, compiled under the checker.
#include "tests/unit/memory_model/instrumented.h"

// NOLINTBEGIN(bugprone-suspicious-include)
#include "middleware/delivery/window_source.cc"
#include "middleware/local/log_source.cc"
#include "middleware/ring/log.cc"
#include "middleware/sync/sleep.cc"
// NOLINTEND(bugprone-suspicious-include)
