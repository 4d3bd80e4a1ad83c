// `fanfare devices` and `fanfare doctor` without the rest of the command.
#include "tools/doctor/commands.h"

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 2, argv + argc);
  return std::string{argv[1]} == "devices" ? fanfare::cli::run_devices(args) : fanfare::cli::run_doctor(args);
}
