// Optional: a node's metrics on the application's own Prometheus endpoint, instead of `metrics.listen`.
//
//   auto metrics = fanfare::prometheus_collectable(node);
//   exposer.RegisterCollectable(metrics);  // Beside the application's registry. Keep `metrics` alive.
#pragma once

#include <fanfare/export.h>
#include <fanfare/node.h>
#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <memory>

namespace fanfare {

// Any thread may collect. That can wait for the node's control thread, but takes no lock that the data path takes. It
// does not keep the node alive, and gives nothing once the node is gone.
FANFARE_API std::shared_ptr<prometheus::Collectable> prometheus_collectable(const Node& node);

}  // namespace fanfare
