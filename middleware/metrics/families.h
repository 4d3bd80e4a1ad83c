// A node's report as Prometheus metrics. docs/metrics.md lists them.
#pragma once

#include <prometheus/metric_family.h>

#include <string>
#include <vector>

#include "middleware/counters/report.h"

namespace fanfare {

// The metric that a row of the counter table is served as. The rows for loss share one, and differ in `cause`.
std::string metric_name(const CounterInfo& counter);

// Series are made afresh from each report, so those of a closed channel or a departed subscriber simply stop.
std::vector<prometheus::MetricFamily> metric_families(const NodeReport& report);

}  // namespace fanfare
