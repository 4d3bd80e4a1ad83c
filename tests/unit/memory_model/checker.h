// Runs a scenario's threads under Relacy, which picks a schedule and lets each load see any value that the C++ memory
// model allows. Only checker.cc includes Relacy, because its headers redefine `new`, `assert` and the memory orders.
#pragma once

#include <atomic>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace memory_model {

// A place in the source. As a default argument, `here()` is the caller's.
struct Site {
  static Site here(const char* file = __builtin_FILE(), const char* function = __builtin_FUNCTION(),
                   unsigned line = __builtin_LINE()) {
    return {file, function, line};
  }

  const char* file;
  const char* function;
  unsigned line;
};

// ---- Running scenarios.

struct Thread {
  std::string_view role;  // Threads that do the same job share one, and are mutated together.
  std::function<void()> body;
};

// Made anew for each execution. All that the constructor does happens before any thread starts.
class Scenario {
 public:
  virtual ~Scenario() = default;
  virtual std::vector<Thread> threads() = 0;
};

using ScenarioFactory = std::function<std::unique_ptr<Scenario>()>;

enum class Operation { kLoad, kStore, kReadModifyWrite, kThreadFence, kSignalFence, kGracePeriod };

// One operation with a weaker order than the source gives it, in the threads of one role. A relaxed fence is no fence.
struct Mutant {
  friend auto operator<=>(const Mutant&, const Mutant&) = default;  // NOLINT(modernize-use-nullptr)

  std::string_view file;
  unsigned line = 0;
  Operation operation = Operation::kLoad;
  std::string_view role;
  std::memory_order order = std::memory_order_relaxed;
};

struct Verdict {
  std::string failure;       // Empty if every execution passed. Without a mutant it includes the failing execution.
  uint64_t executions = 0;   // Up to the first failure.
  std::set<Mutant> mutants;  // Every way to weaken an operation that the threads ran. Empty if a mutant was given.
};

// The executions are random but always the same. One fails by a data race, a deadlock or a false `require`.
Verdict explore(const ScenarioFactory& make, uint64_t executions, const std::optional<Mutant>& mutant = std::nullopt);

// ---- Inside a scenario.

void require(bool condition, const char* expectation, Site site = Site::here());

// A number below `limit`, which the checker picks.
unsigned choose(unsigned limit);

// Lets other threads run, and orders nothing. For the body of a polling loop.
void spin();

// Stops this thread until another calls `unblock_all`. Neither orders anything.
void block(Site site = Site::here());
void unblock_all(Site site = Site::here());

// One atomic object. It lasts until the execution ends.
struct Cell;

Cell* make_cell(uint64_t value);
uint64_t load(Cell* cell, std::memory_order order, Site site);
void store(Cell* cell, uint64_t value, std::memory_order order, Site site);
uint64_t exchange(Cell* cell, uint64_t value, std::memory_order order, Site site);
uint64_t fetch_or(Cell* cell, uint64_t bits, std::memory_order order, Site site);
uint64_t fetch_add(Cell* cell, uint64_t amount, std::memory_order order, Site site);
void thread_fence(std::memory_order order, Site site);

// A wait that outlasts any store in flight. C++ has no such guarantee, so this states what the product assumes of the
// processor: a grace period and another thread's signal fence act as a pair of full fences.
void grace_period(Site site);
void signal_fence(std::memory_order order, Site site);

// What a read that races with a write does.
enum class Races {
  kFail,
  kReadEitherValue,  // For each 8 bytes apart, as if they were a relaxed atomic.
};

// Puts a ring under the checker, for what `copy` does to it. As in a real ring, the next `size` bytes are the same.
void track_ring(std::byte* ring, size_t size, Races races);

// Puts an object under the checker, for races. Its plain assignments count as writes, and only `copy` counts as a read.
void track_object(void* object, size_t size);

// memcpy, through the checker. Tracked memory is accessed in aligned pieces of 8 bytes.
void copy(void* to, const void* from, size_t size, Site site = Site::here());

}  // namespace memory_model
