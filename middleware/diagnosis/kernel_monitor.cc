#include "middleware/diagnosis/kernel_monitor.h"

namespace fanfare::diagnosis {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRoutineReadGap = 10s;
constexpr Duration kUnheardReadGap = 1200ms;  // Every peer announces itself within this.
constexpr Duration kDropsLast = 10s;

}  // namespace

void KernelMonitor::check(const Symptoms& symptoms, Instant now) {
  const bool losing = symptoms.socket_drops || symptoms.gaps;
  const bool may_filter = symptoms.unheard && last_ && last_->reverse_path_filter() != 0 && interface_ != "lo";
  if (last_ && !losing && now < read_at_ + (may_filter ? kUnheardReadGap : kRoutineReadGap)) return;
  KernelCounters counters{interface_, root_};
  bool filtering = false;
  for (const KernelDrops& drops : counters.drops_since(last_.value_or(counters))) {
    bool explains = losing;
    if (drops.cause == DropCause::kSocketBuffer || drops.cause == DropCause::kUdpMemory)
      explains = symptoms.socket_drops;
    if (drops.cause == DropCause::kReversePath) {
      // A stray packet trips the filter once, and a peer keeps tripping it.
      filtering = true;
      explains = may_filter && was_filtering_;
    }
    if (!explains) continue;
    problems_.state({Problems::Kind::kKernelDrops, 0, static_cast<int>(rail_), std::string{drops.name}}, drops.text, "",
                    now + kDropsLast);
  }
  was_filtering_ = filtering;
  last_ = std::move(counters);
  read_at_ = now;
}

}  // namespace fanfare::diagnosis
