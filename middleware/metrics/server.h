#pragma once

#include <functional>
#include <memory>
#include <string>

#include "middleware/counters/report.h"

namespace fanfare {

// Serves a node's reports to Prometheus until it is destroyed. Its thread inherits the CPUs of the thread that makes
// it.
class MetricsServer {
 public:
  // Throws Error if no port in `listen` is free.
  MetricsServer(const std::string& listen, std::function<NodeReport()> report);
  ~MetricsServer();

  // The address and port that it took.
  std::string address() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fanfare
