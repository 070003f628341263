// Running other programs.
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <utility>
#include <vector>

#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/os/posix/api.h"

#ifndef __linux__
extern char** environ;
#endif

namespace headrace::os {

std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && (c == ' ' || c == '\t')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const char next = i + 1 < line.size() ? line[i + 1] : '\0';
    if (c == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == c)))) {
      words.back() += line[++i];
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (c == quote) {
      quote = 0;
    } else {
      words.back() += c;
    }
  }
  return quote == 0 ? words : std::vector<std::string>();
}

void set_close_on_exec(std::intptr_t socket) {
  ::fcntl(static_cast<int>(socket), F_SETFD, FD_CLOEXEC);
}

ProgramResult run_program(const std::vector<std::string>& words, std::size_t output_limit,
                          FunctionRef<void()> poll) {
  struct Child {
    std::array<int, 2> pipe = {-1, -1};
    pid_t id = 0;
    ~Child() {
      for (const int end : pipe) {
        if (end >= 0) ::close(end);
      }
      if (id > 0 && ::kill(id, SIGKILL) == 0)
        retry_on_signal([&] { return ::waitpid(id, nullptr, 0); });
    }
  } child;
  if (::pipe(child.pipe.data()) != 0) fail_with(errno, words.at(0), "run");
  for (const int end : child.pipe) set_close_on_exec(end);

  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, child.pipe[1], STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t id = 0;
  const int code =
      ::posix_spawnp(&id, words.at(0).c_str(), &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (code != 0) fail_with(code, words[0], "run");
  child.id = id;

  // The program has ended when it exits, not when the pipe closes: it may have started a background
  // agent that keeps the pipe open.
  ProgramResult result;
  std::array<char, 4096> text{};
  while (true) {
    poll();
    pollfd readable{child.pipe[0], POLLIN, 0};
    if (::poll(&readable, 1, child.id > 0 ? 5 : 0) > 0) {
      const auto size = std::max<ssize_t>(0, ::read(child.pipe[0], text.data(), text.size()));
      result.output.append(text.data(),
                           std::min<std::size_t>(size, output_limit - result.output.size()));
    } else if (child.id == 0) {
      return result;
    } else if (int status = 0; ::waitpid(child.id, &status, WNOHANG) != 0) {
      child.id = 0;
      result.exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
  }
}

}  // namespace headrace::os
