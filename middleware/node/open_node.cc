// The one place where a node meets the real transports and the metrics server.
#include <future>

#include "middleware/metrics/server.h"
#include "middleware/node/node_access.h"
#include "middleware/node/runtime.h"
#include "middleware/node/threads.h"
#include "transport/open.h"

namespace fanfare {
namespace {

// The server's threads inherit their CPUs from the one that makes it.
void serve_metrics(detail::Runtime& runtime) {
  const auto report = [&runtime] { return runtime.inspect([](Control& control) { return control.report(); }); };
  std::packaged_task make{[&] { return std::make_shared<MetricsServer>(runtime.config().metrics.listen, report); }};
  start_thread("fanfare-metrics", housekeeping_cpus(runtime.config()), "housekeeping_cpus", std::ref(make)).join();
  const std::shared_ptr<MetricsServer> server = make.get_future().get();
  runtime.change([&](Control& control) {
    control.context().router.log(LogLevel::kInfo, "serving metrics at http://" + server->address() + "/metrics");
  });
  runtime.attach(server);
}

}  // namespace

Node::Node(const Config& config, LogHandler on_log)
    : Node(detail::NodeAccess::open(config, std::move(on_log), open_transport)) {}

Node detail::NodeAccess::open(const Config& config, LogHandler on_log, const TransportFactory& open_rail) {
  auto runtime = std::make_shared<Runtime>(config, std::move(on_log), open_rail, Environment{});
  if (!config.metrics.listen.empty()) serve_metrics(*runtime);
  return wrap(std::move(runtime));
}

}  // namespace fanfare
