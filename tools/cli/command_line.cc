#include "tools/cli/command_line.h"

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <iostream>
#include <limits>
#include <set>
#include <utility>

#include "config/text.h"
#include "config/units.h"

namespace fanfare::cli {

namespace po = boost::program_options;

CommandLine::CommandLine(std::string command, std::string about, std::string example)
    : command_(std::move(command)), about_(std::move(about)), example_(std::move(example)) {}

void CommandLine::operand(const std::string& name, std::string& value) { operands_.push_back({name, &value}); }

void CommandLine::operands(const std::string& name, std::vector<std::string>& values) {
  rest_name_ = name;
  rest_ = &values;
}

void CommandLine::flag(const std::string& name, bool& value, const std::string& help) {
  options_.push_back({name, "", help, [&value](const std::string&) { value = true; }});
}

void CommandLine::number(const std::string& name, uint64_t& value, uint64_t least, const std::string& help) {
  option(name, "N", help, [&value, least](const std::string& text) {
    value = parse_integer(text, least, std::numeric_limits<int64_t>::max());
  });
}

void CommandLine::duration(const std::string& name, std::chrono::nanoseconds& value, const std::string& help) {
  option(name, "T", help, [&value](const std::string& text) { value = parse_duration(text); });
}

void CommandLine::config(ConfigFile& file) {
  options_.push_back({"config", "F", "the YAML configuration (default: UDP on loopback)",
                      [&file](const std::string& path) { file = ConfigFile::load(path); }});
}

void CommandLine::choose(const std::string& name, const std::vector<std::string_view>& words, const std::string& help,
                         const std::function<void(size_t)>& set) {
  std::string value_name;
  for (const std::string_view word : words) value_name.append(value_name.empty() ? "" : "|").append(word);
  option(name, value_name, help, [words, set](const std::string& text) { set(index_of_choice(text, words)); });
}

void CommandLine::option(const std::string& name, const std::string& value_name, const std::string& help,
                         std::function<void(const std::string&)> read) {
  options_.push_back({name, value_name, help, [name, read = std::move(read)](const std::string& text) {
                        try {
                          read(text);
                        } catch (const ConfigError& error) {
                          throw UsageError("--" + name + ": " + error.what());
                        }
                      }});
}

bool CommandLine::parse(const std::vector<std::string>& args) const {
  if (args.size() == 1 && args.front() == "--help=json") {
    std::cout << help_as_json();
    return false;
  }

  po::options_description described{"Options", 100};
  std::vector<std::string_view> names;
  for (const Option& option : options_) {
    names.emplace_back(option.name);
    if (option.value_name.empty()) {
      described.add_options()(option.name.c_str(), option.help.c_str());
    } else {
      described.add_options()(option.name.c_str(), po::value<std::string>()->value_name(option.value_name),
                              option.help.c_str());
    }
  }
  described.add_options()("help,h", "print this help");

  std::vector<po::option> given;
  try {
    // No abbreviations: a later option would break the scripts that used them.
    const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    given = po::command_line_parser{args}.options(described).style(style).run().options;
  } catch (const po::unknown_option& error) {
    const std::string typed = error.get_option_name();
    const std::string name = typed.substr(0, typed.find('='));
    const std::string_view likely = nearest(name.substr(name.starts_with("--") ? 2 : 1), names);
    const bool may_be_operand = !operands_.empty() && !typed.starts_with("--");
    const std::string cure = may_be_operand ? "; put -- before an argument that starts with a dash" : "";
    refuse_usage("unknown option " + in_quotes(typed) +
                 (likely.empty() ? cure : "; did you mean --" + std::string{likely} + '?'));
  } catch (const po::error& error) {
    refuse_usage(printable(error.what()));
  }

  if (std::any_of(given.begin(), given.end(), [](const po::option& one) { return one.string_key == "help"; })) {
    std::cout << usage() << "\n\n" << about_ << "\n\n" << described << "\nExample:\n  " << example_ << '\n';
    return false;
  }

  std::vector<std::string> words;
  std::set<std::string> seen;
  for (const po::option& one : given) {
    const std::string value = one.value.empty() ? "" : one.value.front();
    if (one.position_key >= 0) {
      words.push_back(value);
      continue;
    }
    if (!seen.insert(one.string_key).second) refuse_usage("--" + one.string_key + " is given twice; keep one");
    options_[std::find(names.begin(), names.end(), one.string_key) - names.begin()].read(value);
  }
  assign_operands(words);
  return true;
}

void CommandLine::assign_operands(const std::vector<std::string>& words) const {
  if (words.size() < operands_.size()) refuse_usage(operands_[words.size()].name + " is missing");
  for (size_t i = 0; i < operands_.size(); ++i) *operands_[i].value = words[i];
  if (rest_ != nullptr) {
    rest_->assign(words.begin() + std::ssize(operands_), words.end());
  } else if (words.size() > operands_.size()) {
    const std::string& word = words[operands_.size()];
    const bool is_yaml = word.ends_with(".yaml") || word.ends_with(".yml");
    refuse_usage("unexpected argument " + in_quotes(word) +
                 (is_yaml ? "; put --config before it" : "; remove it, or quote a pattern that the shell expanded"));
  }
}

std::string CommandLine::usage() const {
  std::string text = "Usage: fanfare " + command_;
  for (const Operand& operand : operands_) text += ' ' + operand.name;
  if (rest_ != nullptr) text += " [" + rest_name_ + "...]";
  return options_.empty() ? text : text + " [OPTION...]";
}

void CommandLine::refuse_usage(const std::string& complaint) const {
  throw UsageError(complaint + '\n' + usage() + "\nSee fanfare " + command_ + " --help.");
}

}  // namespace fanfare::cli
