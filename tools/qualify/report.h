// The report, which is meant for strangers. So it is built from numbers, fixed words and hardware.h alone: never from
// an error's text or a setting's, which can hold names and addresses.
#pragma once

#include <fanfare/config.h>

#include <optional>

#include "tools/qualify/contract_check.h"
#include "tools/qualify/hardware.h"
#include "tools/qualify/traffic.h"

namespace fanfare::qualify {

struct Measurement {
  const char* name = "";
  bench::Plan plan;
  bench::Result figures;
};

struct RailReport {
  bool passed() const;

  RailConfig settings;
  AdapterFacts adapter;
  const char* xdp_mode_used = nullptr;
  bool network = false;  // Whether the doctor's test found no problem.
  std::vector<CheckResult> contract;
  std::optional<RepairResult> repair;
  std::vector<Measurement> speed;
};

struct HostReport {
  bool passed() const;

  Threading threading = Threading::kDedicated;
  Idle idle = Idle::kAdaptive;
  bool yield = false;
  const char* stopped_at = nullptr;  // The step that did not end, if any.
  std::vector<RailReport> rails;
};

// One host's part, as JSON for the other host.
std::string to_part(const HostReport& host);

// Whether the other host's text is a part.
bool is_part(const std::string& text);

struct Report {
  bool passed = false;  // It has both hosts' parts, and each has passed.
  std::string json;
};

Report join_parts(const std::vector<std::string>& parts);

}  // namespace fanfare::qualify
