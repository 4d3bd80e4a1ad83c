#include <fanfare/prometheus.h>

#include "middleware/metrics/families.h"
#include "middleware/node/node_access.h"

namespace fanfare {
namespace {

class NodeCollectable final : public prometheus::Collectable {
 public:
  explicit NodeCollectable(const Node& node) : report_(detail::NodeAccess::reporter(node)) {}

  std::vector<prometheus::MetricFamily> Collect() const override { return metric_families(report_()); }

 private:
  std::function<NodeReport()> report_;
};

}  // namespace

std::shared_ptr<prometheus::Collectable> prometheus_collectable(const Node& node) {
  return std::make_shared<NodeCollectable>(node);
}

}  // namespace fanfare
