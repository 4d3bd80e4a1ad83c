// The one place where a node meets the real transports and the metrics server.
#include <exception>

#include "middleware/host/out_of_memory.h"
#include "middleware/host/threads.h"
#include "middleware/metrics/server.h"
#include "middleware/node/node_access.h"
#include "middleware/node/runtime.h"
#include "transport/open.h"

namespace fanfare {
namespace {

// The server's threads inherit their CPUs and policy from the one that makes it.
void serve_metrics(detail::Runtime& runtime) try {
  const auto report = [&runtime] { return runtime.inspect([](Control& control) { return control.report(); }); };
  std::shared_ptr<MetricsServer> server;
  std::exception_ptr failure;
  const auto make = [&] {
    try {
      server = std::make_shared<MetricsServer>(runtime.config().metrics.listen, report);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  };
  start_thread(plan_housekeeping_thread(runtime.config(), "fanfare-metrics"), make).join();
  if (failure) std::rethrow_exception(failure);
  runtime.change([&](Control& control) {
    control.context().router.log(LogLevel::kInfo, "serving metrics at http://" + server->address() + "/metrics");
  });
  runtime.attach(server);
} catch (const std::system_error& error) {
  throw_thread_error("fanfare-metrics", error);
}

// A child leaves the parent's node as it is.
void destroy_if_own(detail::Runtime* runtime) {
  if (!runtime->process().is_inherited()) delete runtime;
}

}  // namespace

Node::Node(const Config& config, LogHandler on_log)
    : Node(detail::NodeAccess::open(config, std::move(on_log), reporting_out_of_memory(make_transport_factory))) {}

Node detail::NodeAccess::open(const Config& config, LogHandler on_log, const TransportFactory& open_rail) {
  return reporting_out_of_memory([&] {
    std::shared_ptr<Runtime> runtime{new Runtime{config, std::move(on_log), open_rail, Environment{}}, destroy_if_own};
    if (!config.metrics.listen.empty()) serve_metrics(*runtime);
    return wrap(std::move(runtime));
  });
}

}  // namespace fanfare
