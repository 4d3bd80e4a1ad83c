#include "tests/unit/memory_model/expectations.h"

#include <gtest/gtest.h>

#include <array>
#include <iostream>
#include <map>

namespace memory_model {
namespace {

// A mutant gets no more executions than the product, or its failure would say nothing of the product's test.
constexpr uint64_t kExecutions = 10'000;
constexpr uint64_t kExecutionsToListMutants = 200;

std::string describe(const Mutant& mutant) {
  constexpr std::array kOperations{"load", "store", "read-modify-write", "fence", "signal fence", "grace period"};
  const char* change = mutant.order == std::memory_order_acq_rel    ? " made acq_rel"
                       : mutant.operation < Operation::kThreadFence ? " made relaxed"
                                                                    : " removed";
  return std::string{mutant.file} + ":" + std::to_string(mutant.line) + ": the " + std::string{mutant.role} + "'s " +
         kOperations.at(static_cast<size_t>(mutant.operation)) + change;
}

}  // namespace

void expect_no_failure(const ScenarioFactory& make) {
  const Verdict verdict = explore(make, kExecutions);
  EXPECT_TRUE(verdict.failure.empty()) << verdict.failure;
}

void expect_every_mutant_to_fail(std::initializer_list<ScenarioFactory> scenarios, size_t least_mutants) {
  std::map<Mutant, std::vector<const ScenarioFactory*>> reached_by;
  for (const ScenarioFactory& make : scenarios) {
    const Verdict verdict = explore(make, kExecutionsToListMutants);
    ASSERT_TRUE(verdict.failure.empty()) << "A scenario fails without a mutant.";
    for (const Mutant& mutant : verdict.mutants) reached_by[mutant].push_back(&make);
  }
  EXPECT_GE(reached_by.size(), least_mutants);

  for (const auto& [mutant, candidates] : reached_by) {
    Verdict verdict;
    // Short searches come first, because a scenario that does not need the order passes a long one.
    for (const uint64_t executions : {kExecutions / 10, kExecutions}) {
      for (const ScenarioFactory* make : candidates) {
        if (verdict.failure.empty()) verdict = explore(*make, executions, mutant);
      }
    }
    if (verdict.failure.empty()) {
      ADD_FAILURE() << describe(mutant) << ", and nothing failed. Add a scenario that needs the order, or relax it.";
    } else {
      std::cout << describe(mutant) << ": " << verdict.failure << " in execution " << verdict.executions << '\n';
    }
  }
}

}  // namespace memory_model
