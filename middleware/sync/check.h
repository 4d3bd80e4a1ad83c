// Assertions of Fanfare's own invariants, never of a peer's bytes. A failed check prints its condition and aborts,
// because the state can no longer be trusted to deliver the right messages.
#pragma once

// Always on, so the condition may have an effect. For the control side, and for a rail's commands.
#define FANFARE_CHECK(condition)                                 \
  (__builtin_expect(static_cast<bool>(condition), true) ? void() \
                                                        : ::fanfare::abort_with(__FILE__, __LINE__, #condition))

// For the data path. It is on in the simulator's and the sanitizers' builds, which are optimised like the default one.
#ifdef FANFARE_DATA_PATH_CHECKS
#define FANFARE_DCHECK(condition) FANFARE_CHECK(condition)
#else
#define FANFARE_DCHECK(condition) static_cast<void>(sizeof(condition))
#endif

namespace fanfare {

[[noreturn]] [[gnu::cold]] void abort_with(const char* file, int line, const char* condition);

}  // namespace fanfare
