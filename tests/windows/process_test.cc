// What os.h tells of the machine, and running programs.
#include <gmock/gmock.h>

#include <cstring>
#include <thread>

#include "base/os/os.h"
#include "base/os/windows/api.h"
#include "support/rng.h"
#include "support/throws.h"

namespace headrace {
namespace {

TEST(WindowsProcess, CountsMemoryOnceItIsTouched) {
  constexpr std::size_t kSize = 256 * kMiB;
  const std::uint64_t before = os::resident_memory();
  std::byte* const memory = os::map_memory(kSize);
  EXPECT_LT(os::resident_memory(), before + kSize / 2);
  std::memset(memory, 1, kSize);
  EXPECT_GT(os::resident_memory(), before + kSize / 2);
  os::unmap_memory(memory, kSize);
  EXPECT_LT(os::resident_memory(), before + kSize / 2);
  EXPECT_GT(os::peak_resident_memory(), before + kSize / 2);
  EXPECT_GT(os::usable_memory(), kSize);
}

TEST(WindowsProcess, KeepsToItsAffinity) {
  const HANDLE self = ::GetCurrentProcess();
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  ASSERT_TRUE(::GetProcessAffinityMask(self, &own, &all));
  ASSERT_TRUE(::SetProcessAffinityMask(self, own & ~(own - 1)));
  EXPECT_EQ(os::usable_cores(), 1);
  ASSERT_TRUE(::SetProcessAffinityMask(self, own));
}

TEST(WindowsProcess, ReadsItsEnvironmentAsUtf8) {
  const std::wstring value = L"数据" + std::wstring(1000, L'x');
  ::SetEnvironmentVariableW(L"HEADRACE_TEST_VALUE", value.c_str());
  EXPECT_EQ(os::environment("HEADRACE_TEST_VALUE"), "数据" + std::string(1000, 'x'));
  EXPECT_EQ(os::environment("HEADRACE_TEST_ABSENT"), std::nullopt);
}

TEST(WindowsProcess, KnowsItsBoot) {
  EXPECT_NE(os::boot_id(), "");
  EXPECT_EQ(os::boot_id(), os::boot_id());
}

TEST(WindowsProcess, ReadsEveryByteOfAPipeOnStdin) {
  HANDLE read_end = nullptr;
  HANDLE write_end = nullptr;
  ASSERT_TRUE(::CreatePipe(&read_end, &write_end, nullptr, 0));
  ASSERT_TRUE(::SetStdHandle(STD_INPUT_HANDLE, read_end));
  std::vector<std::byte> piece(100'003);
  EXPECT_FALSE(os::input_is_terminal());
  EXPECT_EQ(os::read_input(piece), 0U);

  const std::vector<std::byte> sent = Rng(1).bytes(6 * kMiB);
  const std::jthread sender([&] {
    const os::Handle pipe(write_end);
    Bytes rest = sent;
    for (const std::size_t size : {kMiB, std::size_t{0}, std::size_t{1}, 5 * kMiB - 1}) {
      DWORD count = 0;
      EXPECT_TRUE(::WriteFile(pipe.get(), rest.data(), static_cast<DWORD>(size), &count, nullptr));
      rest = rest.subspan(size);
    }
  });
  std::vector<std::byte> received;
  while (const auto count = os::read_input(piece))
    received.insert(received.end(), piece.data(), piece.data() + *count);
  EXPECT_TRUE(received == sent);
}

TEST(WindowsProcess, RunsAProgramFromThePath) {
  const auto poll = [] {};
  const os::ProgramResult result = os::run_program({"cmd", "/c", "echo", "hello"}, 4, poll);
  EXPECT_EQ(result.output, "hell");
  EXPECT_EQ(result.exit_status, 0);
  EXPECT_EQ(os::run_program({"cmd", "/c", "exit", "3"}, 4, poll).exit_status, 3);
  EXPECT_THAT([&] { os::run_program({"headrace-no-such-program"}, 4, poll); },
              FailsWith(ErrorKind::io, "cannot run"));
}

}  // namespace
}  // namespace headrace
