#include "tests/unit/memory_model/checker.h"

#include <array>
#include <cstring>
#include <deque>
#include <sstream>
#include <utility>

#include <relacy/relacy.hpp>

// These macros make std::atomic's spelling mean Relacy's. This file needs both.
#undef memory_order_relaxed
#undef memory_order_consume
#undef memory_order_acquire
#undef memory_order_release
#undef memory_order_acq_rel
#undef memory_order_seq_cst

namespace memory_model {

struct Cell {
  explicit Cell(uint64_t initial) : value(initial) {}

  rl::atomic<uint64_t> value;
};

namespace {

constexpr rl::thread_id_t kThreads = 3;
constexpr size_t kWord = sizeof(uint64_t);

// Far beyond any scenario. A longer execution is reported as a livelock.
constexpr unsigned kMostSteps = 200'000;

// Relacy alone switches threads at every step, so it would hardly ever hold one still while another laps a ring.
constexpr std::array kStepsBetweenSwitches{1U, 4U, 16U, 64U};

struct Region {
  bool holds(const std::byte* address) const { return address >= begin && address < begin + extent; }
  size_t word_of(const std::byte* address) const { return static_cast<size_t>(address - begin) % size / kWord; }

  std::byte* begin = nullptr;
  size_t size = 0;
  size_t extent = 0;
  std::vector<rl::var_data*> accesses;  // For each word, who last read and wrote it. Made at its first use.
  std::vector<Cell*> cells;             // For each word, in place of `accesses`, if races are allowed.
  std::vector<std::byte> snapshot;      // Of an object, to find its plain assignments.
};

// What `explore` was asked, and the state of the execution that is under way.
struct Search {
  const ScenarioFactory& make;
  const std::optional<Mutant>& mutant;
  std::set<Mutant> mutants;

  std::deque<Cell> cells;
  std::vector<Region> regions;
  std::array<Cell*, kThreads> signal_fences{};
  std::vector<rl::thread_id_t> blocked;
  std::vector<Thread> threads;  // Empty while the scenario is being made.
  unsigned steps_between_switches = 1;
};

Search* search = nullptr;

rl::debug_info info_of(Site site) { return {site.function, site.file, site.line}; }

rl::memory_order relacy_order(std::memory_order order) {
  constexpr std::array kOrders{rl::mo_relaxed, rl::mo_consume, rl::mo_acquire,
                               rl::mo_release, rl::mo_acq_rel, rl::mo_seq_cst};
  return kOrders.at(static_cast<size_t>(order));
}

// Records how the operation could be weakened, and returns the order that it has in this search.
std::memory_order mutate(Operation operation, std::memory_order order, Site site) {
  if (order == std::memory_order_relaxed || search->threads.empty()) return order;
  Mutant weaker{site.file, site.line, operation, search->threads[rl::thread_index()].role};
  if (search->mutant) {
    weaker.order = search->mutant->order;
    return weaker == *search->mutant ? weaker.order : order;
  }
  search->mutants.insert(weaker);
  if (operation == Operation::kThreadFence && order == std::memory_order_seq_cst) {
    weaker.order = std::memory_order_acq_rel;
    search->mutants.insert(weaker);
  }
  return order;
}

void check_access(Region& region, size_t word, bool writes, Site site) {
  rl::var_data*& accesses = region.accesses[word];
  if (accesses == nullptr) accesses = rl::ctx().var_ctor();
  rl::thread_info_base& thread = *rl::ctx().threadx_;
  if (writes ? accesses->store(thread) : accesses->load(thread)) return;
  rl::ctx().fail_test(writes ? "at a write" : "at a read", rl::test_result_data_race, info_of(site));
}

// Runs before anything that orders memory or switches threads, so whatever has changed is this thread's doing.
void check_assignments(Site site) {
  for (Region& region : search->regions) {
    if (region.snapshot.empty() || std::memcmp(region.begin, region.snapshot.data(), region.size) == 0) continue;
    for (size_t offset = 0; offset < region.size; offset += kWord) {
      if (std::memcmp(region.begin + offset, &region.snapshot[offset], kWord) == 0) continue;
      check_access(region, offset / kWord, true, site);
    }
    std::memcpy(region.snapshot.data(), region.begin, region.size);
  }
}

// Held for the length of one operation.
class ReadResult {
 public:
  explicit ReadResult(Site site) {
    check_assignments(site);
    if (choose(search->steps_between_switches) != 0) same_thread_.emplace(rl::ctx());
  }

 private:
  std::optional<rl::preemption_disabler> same_thread_;
};

Region* region_of(const std::byte* address) {
  for (Region& region : search->regions) {
    if (region.holds(address)) return &region;
  }
  return nullptr;
}

void read_word(std::byte* to, const std::byte* from, size_t size, Region& region, Site site) {
  const size_t word = region.word_of(from);
  if (region.cells.empty()) {
    check_access(region, word, false, site);
    std::memcpy(to, region.begin + word * kWord, size);
  } else {
    const uint64_t value = load(region.cells[word], std::memory_order_relaxed, site);
    std::memcpy(to, &value, size);
  }
}

void write_word(std::byte* to, const std::byte* from, Region& region, Site site) {
  const size_t word = region.word_of(to);
  if (region.cells.empty()) {
    check_access(region, word, true, site);
    std::memcpy(region.begin + word * kWord, from, kWord);
  } else {
    uint64_t value = 0;
    std::memcpy(&value, from, kWord);
    store(region.cells[word], value, std::memory_order_relaxed, site);
  }
}

// Relacy replaces operator new, to find leaks, but only where its inline definition is in sight. Memory that crosses
// between this file and others would then be freed by the wrong allocator, so this sends all of it to malloc.
struct AllocatorSwitch : rl::context {
  static void turn_off() { rl::ctx().*& AllocatorSwitch::disable_alloc_ = 1; }
};

class Execution : public rl::test_suite<Execution, kThreads> {
 public:
  void before() {
    AllocatorSwitch::turn_off();
    for (Cell*& fence : search->signal_fences) fence = make_cell(0);
    scenario_ = search->make();
    check_assignments(Site::here());
    search->threads = scenario_->threads();
    require(search->threads.size() <= kThreads, "the scenario has no more threads than the checker");
    search->steps_between_switches = kStepsBetweenSwitches.at(choose(kStepsBetweenSwitches.size()));
  }

  static void thread(unsigned index) {
    if (index < search->threads.size()) search->threads[index].body();
    check_assignments(Site::here());
  }

  void after() {
    search->threads.clear();
    search->steps_between_switches = 1;
    for (const Region& region : std::exchange(search->regions, {})) {
      for (rl::var_data* accesses : region.accesses) {
        if (accesses != nullptr) rl::ctx().var_dtor(accesses);
      }
    }
    scenario_.reset();
    search->cells.clear();
  }

 private:
  std::unique_ptr<Scenario> scenario_;
};

// Returns the mutants. Relacy abandons a failed execution where it stands, and cells cannot be destroyed without their
// context, so that execution's state is leaked.
std::set<Mutant> run(const ScenarioFactory& make, const std::optional<Mutant>& mutant, rl::test_params& parameters) {
  auto state = std::make_unique<Search>(Search{.make = make, .mutant = mutant});
  search = state.get();
  rl::ostringstream failed_execution;
  rl::run_test<Execution, rl::random_scheduler<kThreads>>(parameters, failed_execution, false);
  parameters.initial_state = failed_execution.str();
  std::set<Mutant> mutants = std::move(state->mutants);
  if (parameters.test_result != rl::test_result_success) search = state.release();
  return mutants;
}

}  // namespace

Verdict explore(const ScenarioFactory& make, uint64_t executions, const std::optional<Mutant>& mutant) {
  std::ostringstream history;
  std::ostringstream progress;
  rl::test_params parameters;
  parameters.iteration_count = executions;
  parameters.execution_depth_limit = kMostSteps;
  parameters.output_stream = &history;
  parameters.progress_stream = &progress;

  Verdict verdict{.mutants = run(make, mutant, parameters)};
  verdict.executions = parameters.stop_iteration;
  if (parameters.test_result == rl::test_result_success) return verdict;
  verdict.failure = rl::test_result_str(parameters.test_result);
  if (mutant) return verdict;
  parameters.collect_history = true;
  run(make, mutant, parameters);
  verdict.failure += "\n" + history.str();
  return verdict;
}

void require(bool condition, const char* expectation, Site site) {
  if (!condition) rl::ctx().fail_test(expectation, rl::test_result_user_assert_failed, info_of(site));
}

unsigned choose(unsigned limit) { return rl::rand(limit); }

// Not Relacy's yield, after which no load is stale.
void spin() {
  check_assignments(Site::here());
  rl::ctx().sched();
}

void block(Site site) {
  check_assignments(site);
  search->blocked.push_back(rl::ctx().current_thread());
  rl::ctx().park_current_thread(false, false, false, info_of(site));
}

void unblock_all(Site site) {
  for (const rl::thread_id_t thread : std::exchange(search->blocked, {})) {
    rl::ctx().unpark_thread(thread, false, info_of(site));
  }
}

Cell* make_cell(uint64_t value) { return &search->cells.emplace_back(value); }

uint64_t load(Cell* cell, std::memory_order order, Site site) {
  const ReadResult step{site};
  return cell->value.load(relacy_order(mutate(Operation::kLoad, order, site)), info_of(site));
}

void store(Cell* cell, uint64_t value, std::memory_order order, Site site) {
  const ReadResult step{site};
  cell->value.store(value, relacy_order(mutate(Operation::kStore, order, site)), info_of(site));
}

uint64_t exchange(Cell* cell, uint64_t value, std::memory_order order, Site site) {
  const ReadResult step{site};
  return cell->value.exchange(value, relacy_order(mutate(Operation::kReadModifyWrite, order, site)), info_of(site));
}

uint64_t fetch_or(Cell* cell, uint64_t bits, std::memory_order order, Site site) {
  const ReadResult step{site};
  return cell->value.fetch_or(bits, relacy_order(mutate(Operation::kReadModifyWrite, order, site)), info_of(site));
}

uint64_t fetch_add(Cell* cell, uint64_t amount, std::memory_order order, Site site) {
  const ReadResult step{site};
  return cell->value.fetch_add(amount, relacy_order(mutate(Operation::kReadModifyWrite, order, site)), info_of(site));
}

void thread_fence(std::memory_order order, Site site) {
  const ReadResult step{site};
  order = mutate(Operation::kThreadFence, order, site);
  if (order != std::memory_order_relaxed) rl::atomic_thread_fence(relacy_order(order), info_of(site));
}

// Each thread has a cell that its signal fences and all grace periods update, so one of each pair sees the other.
void grace_period(Site site) {
  if (mutate(Operation::kGracePeriod, std::memory_order_seq_cst, site) == std::memory_order_relaxed) return;
  for (Cell* fence : search->signal_fences) {
    const ReadResult step{site};
    fence->value.fetch_add(1, rl::mo_acq_rel, info_of(site));
  }
}

void signal_fence(std::memory_order order, Site site) {
  if (mutate(Operation::kSignalFence, order, site) != std::memory_order_seq_cst) return;
  const ReadResult step{site};
  search->signal_fences.at(rl::thread_index())->value.fetch_add(1, rl::mo_acq_rel, info_of(site));
}

void track_ring(std::byte* ring, size_t size, Races races) {
  Region region{.begin = ring, .size = size, .extent = 2 * size};
  if (races == Races::kFail) {
    region.accesses.resize(size / kWord);
  } else {
    while (region.cells.size() < size / kWord) region.cells.push_back(make_cell(0));
  }
  search->regions.push_back(std::move(region));
}

void track_object(void* object, size_t size) {
  require(size % kWord == 0, "a tracked object is made of whole words");
  auto* begin = static_cast<std::byte*>(object);
  search->regions.push_back({.begin = begin,
                             .size = size,
                             .extent = size,
                             .accesses = std::vector<rl::var_data*>(size / kWord),
                             .snapshot = {begin, begin + size}});
}

void copy(void* to, const void* from, size_t size, Site site) {
  auto* target = static_cast<std::byte*>(to);
  const auto* source = static_cast<const std::byte*>(from);
  if (Region* read = region_of(source)) {
    require((source - read->begin) % kWord == 0, "a read of tracked memory is aligned", site);
    for (size_t done = 0; done < size; done += kWord) {
      read_word(target + done, source + done, std::min(kWord, size - done), *read, site);
    }
  } else if (Region* written = region_of(target)) {
    require((target - written->begin) % kWord == 0 && size % kWord == 0, "tracked memory is written in words", site);
    for (size_t done = 0; done < size; done += kWord) write_word(target + done, source + done, *written, site);
  } else {
    std::memcpy(to, from, size);
  }
}

}  // namespace memory_model
