#include "tools/doctor/direct_check.h"

#include "transport/direct_trial.h"

namespace fanfare::doctor {

void check_direct_queues(const Config& config, const RailConfig& rail, Findings& findings) try {
  const std::optional<DirectTrial> trial = try_direct_queues(config, rail);
  if (!trial) return;
  const char* advice = rail.mlx5_direct ? "" : ". To use it, set `mlx5_direct: true` on the rail";
  findings.push_back({Verdict::kOk, describe(*trial) + advice});
} catch (const Error& error) {
  // The rail itself runs: it has opened, with its own self-test if it has the setting.
  findings.push_back({Verdict::kWarning, std::string{"the trial of `mlx5_direct` stopped: "} + error.what()});
}

}  // namespace fanfare::doctor
