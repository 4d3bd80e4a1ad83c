#pragma once

#include <initializer_list>

#include "tests/unit/memory_model/checker.h"

namespace memory_model {

template <typename Case, typename... Arguments>
ScenarioFactory scenario(Arguments... arguments) {
  return [=] { return std::make_unique<Case>(arguments...); };
}

void expect_no_failure(const ScenarioFactory& make);

// Weakens, one at a time, every fence and every order above relaxed that the scenarios' threads run, and expects a
// scenario to fail for each. Nothing is found by name. Fewer than `least_mutants` means that code escaped the checker.
void expect_every_mutant_to_fail(std::initializer_list<ScenarioFactory> scenarios, size_t least_mutants);

}  // namespace memory_model
