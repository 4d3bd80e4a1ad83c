#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace fanfare::doctor {

enum class Verdict {
  kOk,
  kWarning,  // It runs, but worse than it could.
  kProblem,
};

struct Finding {
  Verdict verdict = Verdict::kOk;
  std::string text;  // Unless all is well, the cause and the cure.

  friend bool operator==(const Finding&, const Finding&) = default;
};

using Findings = std::vector<Finding>;

inline size_t count(const Findings& findings, Verdict verdict) {
  return std::count_if(findings.begin(), findings.end(), [&](const Finding& one) { return one.verdict == verdict; });
}

}  // namespace fanfare::doctor
