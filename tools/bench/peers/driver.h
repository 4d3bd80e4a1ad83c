// The `main` of a program that measures something other than Fanfare, in the same way.
#pragma once

#include <iostream>

#include "tools/bench/measure.h"

namespace fanfare::bench {

// The Link is made from the operand, and from whether it serves.
template <typename Link>
int drive(const std::string& name, int argc, char** argv) {
  try {
    Plan plan;
    std::string where;
    cli::CommandLine line{name, "Measures " + name + " as `fanfare bench` measures Fanfare.", name + " WHERE --serve"};
    line.operand("WHERE", where);
    plan.bind(line);
    if (!line.parse({argv + 1, argv + argc})) return cli::kDone;
    cli::catch_signals();
    cli::stop_after(plan.timeout);

    Link link{where, plan.serve};
    Endpoint endpoint{link, plan};
    std::cerr << "ready\n";
    if (plan.serve) {
      endpoint.serve();
    } else {
      std::cout << to_json({{name, endpoint.measure()}}, plan);
    }
    return cli::kDone;
  } catch (const Stopped&) {
    std::cerr << "stopped\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  return cli::kFailed;
}

}  // namespace fanfare::bench
