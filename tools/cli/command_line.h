// How a command is written. It is a function from its arguments to an ExitStatus, with a row in main.cc:
//
//   int run_greet(const std::vector<std::string>& args) {
//     uint64_t times = 1;
//     CommandLine line{"greet", "Says hello.", "fanfare greet --times 2"};
//     line.number("times", times, 1, "how often (default 1)");
//     if (!line.parse(args)) return kDone;
//     ...
//
// It may throw. UsageError and ConfigError end the program with kBadUsage, and anything else with kFailed.
#pragma once

#include <fanfare/error.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config_file.h"

namespace fanfare::cli {

enum ExitStatus : int {
  kDone = 0,  // Or interrupted, with nothing lost.
  kFailed = 1,
  kBadUsage = 2,  // Or a bad configuration.
  kLoss = 3,
};

class UsageError : public Error {
 public:
  using Error::Error;
};

// Binds options and operands to variables, which keep their values unless the user gives others.
class CommandLine {
 public:
  // `about` and `example` are for --help.
  CommandLine(std::string command, std::string about, std::string example);

  // In order: required ones, then at most one that takes the rest.
  void operand(const std::string& name, std::string& value);
  void operands(const std::string& name, std::vector<std::string>& values);

  void flag(const std::string& name, bool& value, const std::string& help);
  void number(const std::string& name, uint64_t& value, uint64_t least, const std::string& help);
  void duration(const std::string& name, std::chrono::nanoseconds& value, const std::string& help);
  void config(ConfigFile& file);

  // `words` name the enumerators in the order of their declaration.
  template <typename Enum>
  void choice(const std::string& name, Enum& value, const std::vector<std::string_view>& words,
              const std::string& help) {
    choose(name, words, help, [&value](size_t index) { value = static_cast<Enum>(index); });
  }

  // Any other option with a value. A ConfigError from `read` becomes a UsageError that names the option.
  void option(const std::string& name, const std::string& value_name, const std::string& help,
              std::function<void(const std::string&)> read);

  // Returns false if it printed the help instead. Throws UsageError and ConfigError.
  [[nodiscard]] bool parse(const std::vector<std::string>& args) const;

 private:
  struct Option {
    std::string name;
    std::string value_name;  // Empty for a flag.
    std::string help;
    std::function<void(const std::string&)> read;
  };

  struct Operand {
    std::string name;
    std::string* value;
  };

  void choose(const std::string& name, const std::vector<std::string_view>& words, const std::string& help,
              const std::function<void(size_t)>& set);
  void assign_operands(const std::vector<std::string>& words) const;
  std::string usage() const;
  std::string help_as_json() const;
  [[noreturn]] void refuse_usage(const std::string& complaint) const;

  std::string command_;
  std::string about_;
  std::string example_;
  std::vector<Option> options_;
  std::vector<Operand> operands_;
  std::string rest_name_;
  std::vector<std::string>* rest_ = nullptr;
};

}  // namespace fanfare::cli
