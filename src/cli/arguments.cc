#include "cli/arguments.h"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <array>
#include <functional>
#include <span>
#include <vector>

#include "base/strings.h"
#include "base/suggestion.h"
#include "headrace/error.h"
#include "headrace/text.h"

namespace headrace::cli {
namespace {

constexpr const char* kExamples = R"(Example:
  headrace copy scan.zarr sharded.zarr --chunks 64,64,64 --shards 512,512,512
  headrace verify sharded.zarr scan.zarr

'headrace COMMAND --help' lists a command's options.
Exit status: 0 done; 1 failed, or verify found a fault; 2 wrong usage; 130 interrupted.)";

// CLI11 would read a value such as [a,b] or {} as a list, so this hides its end. No argument can
// hold this character.
constexpr char kEndGuard = '\0';

std::string unguarded(std::string text) {
  std::erase(text, kEndGuard);
  return text;
}

// CLI11's own layout differs between its versions, and may wrap an example in the middle.
class HelpFormatter final : public CLI::FormatterBase {
 public:
  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode /*mode*/) const override {
    std::string usage = "Usage: " + name;
    std::string operands;
    std::string flags;
    for (const CLI::App* command : app->get_subcommands({})) {
      operands += entry(command->get_name(), command->get_description());
    }
    if (!operands.empty()) usage += " COMMAND";
    for (const CLI::Option* option : app->get_options()) {
      if (option->get_positional()) {
        const std::string placeholder = option->get_type_name();
        const std::string label = placeholder.empty() ? option->get_name(true) : placeholder;
        usage += option->get_required() ? " " + label : " [" + label + "]";
        operands += entry(label, option->get_description());
      } else {
        const bool has_value = option->get_items_expected_max() > 0;
        flags +=
            entry(option->get_name(false, true) + (has_value ? " " + option->get_type_name() : ""),
                  option->get_description());
      }
    }
    return fmt::format("{}\n\n{} [OPTIONS]\n\n{}\n{}\n{}\n", app->get_description(), usage,
                       operands, flags, app->get_footer());
  }

 private:
  static std::string entry(const std::string& label, const std::string& description) {
    return fmt::format("  {:<23} {}\n", label, description);
  }
};

[[noreturn]] void usage_error_with_hint(const CLI::App& root, std::string_view message,
                                        std::string_view suggestion = "") {
  const auto chosen = root.get_subcommands();
  usage_error(fmt::format("{}.{} See 'headrace {}--help'.", unguarded(std::string(message)),
                          suggestion, chosen.empty() ? "" : chosen.front()->get_name() + " "));
}

// The commands and the long flags that `app` takes.
std::vector<std::string> known_words(const CLI::App& app) {
  std::vector<std::string> words;
  for (const CLI::App* command : app.get_subcommands({})) words.push_back(command->get_name());
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
  }
  return words;
}

// Reports an unknown command or flag. The message omits what follows an '=', which may be a secret.
[[noreturn]] void unknown_word_error(const CLI::App& root, const CLI::App& app,
                                     std::string_view word) {
  word = word.substr(0, word.find('='));
  const std::vector<std::string> known = known_words(app);
  const std::string suggestion =
      did_you_mean(word, std::vector<std::string_view>(known.begin(), known.end()));
  if (&app != &root) {
    usage_error_with_hint(root, fmt::format("{} has no flag '{}'", app.get_name(), word),
                          suggestion);
  }
  if (word.starts_with('-') && suggestion.empty()) {
    usage_error_with_hint(root, fmt::format("name a command before '{}'", word));
  }
  usage_error_with_hint(root, fmt::format("there is no command '{}'", word), suggestion);
}

// Throws if a command or a flag is unknown. That also confuses the parsing of the words after it,
// so it is reported in preference to any other error.
void require_known_words(const CLI::App& root) {
  const std::vector<std::string> outside = root.remaining();
  const auto chosen = root.get_subcommands();
  for (const CLI::App* command : chosen) {
    for (const std::string& word : command->remaining()) {
      if (word == "--") break;
      if (word.size() > 1 && word.starts_with('-')) unknown_word_error(root, *command, word);
    }
  }
  if (outside.empty()) return;
  const std::string& first = outside.front();
  if (chosen.empty() || first.starts_with('-') || first == "help") {
    unknown_word_error(root, root, first);
  }
}

// Returns the arguments in reverse order, as CLI11 expects them. "--name=" is split into the flag
// and an empty value, because CLI11 would take the next word as its value.
std::vector<std::string> reversed_arguments(int argc, const char* const* argv) {
  std::vector<std::string> words;
  bool operands_only = false;
  for (const std::string_view word : std::span(argv, argc).subspan(std::min(argc, 1))) {
    operands_only |= word == "--";
    const bool empty_value =
        !operands_only && word.starts_with("--") && word.find('=') + 1 == word.size();
    words.emplace_back(word.substr(0, word.size() - (empty_value ? 1 : 0)));
    if (word.ends_with(']') || word.ends_with('}')) words.back() += kEndGuard;
    if (empty_value) words.emplace_back();
  }
  std::ranges::reverse(words);
  return words;
}

class Cli11Flags final : public Flags {
 public:
  Cli11Flags(CLI::App& app, CommonOptions& common) : Flags(common), app_(app) {}

  void value(const std::string& name, const std::string& placeholder, const std::string& help,
             Parser read, Occurrence occurrence) override {
    const auto read_all = [name, read = std::move(read)](const std::vector<std::string>& values) {
      try {
        for (const std::string& value : values) read(unguarded(value));
      } catch (const Error& error) {
        const bool cut = values.back().ends_with(',');
        usage_error(
            fmt::format("{}: {}{}{}", name, error.what(), cut ? "." : "", cut ? kOneWordHint : ""));
      }
      return true;
    };
    CLI::Option* const option = app_.add_option(name, read_all, help)->type_name(placeholder);
    if (occurrence == Occurrence::required) option->required();
    if (occurrence == Occurrence::any) option->take_all();
    if (occurrence == Occurrence::rest)
      option->required()->expected(1, -1)->allow_extra_args()->take_all();
  }

  void flag(const std::string& name, const std::string& help, std::function<void()> set) override {
    app_.add_flag_callback(name, std::move(set), help);
  }

  void excludes(const std::string& name, const std::string& other) override {
    app_.get_option(name)->excludes(app_.get_option(other));
  }

  void needs(const std::string& name, const std::string& other) override {
    app_.get_option(name)->needs(app_.get_option(other));
  }

 private:
  CLI::App& app_;
};

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  CLI::App root("Converts chunked arrays of any size under a hard memory limit.", "headrace");
  root.formatter(std::make_shared<HelpFormatter>());
  root.set_help_flag("-h,--help", "Print this help.");
  root.set_version_flag("--version", fmt::format("headrace {}", version()), "Print the version.");
  root.require_subcommand(0, 1);
  root.footer(kExamples);
  std::array commands = {copy_command(),    pyramid_command(), verify_command(), info_command(),
                         preview_command(), stream_command(),  resave_command()};
  for (std::unique_ptr<Command>& command : commands) {
    const Command::Help help = command->help();
    CLI::App& app = *root.add_subcommand(help.name, help.summary);
    app.footer(help.examples);
    app.callback([&] { arguments.command = std::move(command); });
    Cli11Flags flags(app, arguments.common);
    command->declare(flags);
  }
  try {
    root.parse(reversed_arguments(argc, argv));
  } catch (const CLI::CallForHelp&) {
    return {.text = root.help()};
  } catch (const CLI::CallForVersion& call) {
    return {.text = call.what()};
  } catch (const CLI::ExtrasError&) {
    require_known_words(root);
    const std::vector<std::string> extra = root.remaining(true);
    usage_error_with_hint(root, fmt::format("unexpected '{}'", fmt::join(extra, " ")),
                          !extra.empty() && parse_integer(extra.back()) ? kOneWordHint : "");
  } catch (const CLI::ParseError& error) {
    require_known_words(root);
    usage_error_with_hint(root, error.what());
  }
  if (!arguments.command) {
    usage_error_with_hint(root,
                          "name a command: copy, pyramid, verify, info, preview, stream or resave");
  }
  return arguments;
}

}  // namespace headrace::cli
