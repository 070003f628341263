// ISA-L's assembly must follow the Windows calling convention, or it corrupts its callers' values.
// MSVC has no inline assembly for x86-64, so this is for MinGW alone.
#ifdef __GNUC__

#include <gtest/gtest.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <vector>

// Loads xmm6 to xmm15 from `registers`, calls function(argument), and stores them back there.
extern "C" void call_with_registers(void (*function)(void*), void* argument, void* registers);
asm(R"(
  .text
  .globl call_with_registers
call_with_registers:
  push %rbx
  sub $192, %rsp
  mov %r8, %rbx
  .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movdqu %xmm\n, (\n - 4) * 16(%rsp)
    movdqu (\n - 6) * 16(%rbx), %xmm\n
  .endr
  mov %rcx, %rax
  mov %rdx, %rcx
  call *%rax
  .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movdqu %xmm\n, (\n - 6) * 16(%rbx)
    movdqu (\n - 4) * 16(%rsp), %xmm\n
  .endr
  add $192, %rsp
  pop %rbx
  ret
)");

namespace headrace {
namespace {

bool preserves_vector_registers(std::function<void()> work) {
  std::array<std::uint8_t, 160> before = {};
  std::iota(before.begin(), before.end(), std::uint8_t{1});
  std::array<std::uint8_t, 160> after = before;
  const auto run = [](void* function) { (*static_cast<std::function<void()>*>(function))(); };
  call_with_registers(run, &work, after.data());
  return after == before;
}

TEST(IsaL, PreservesTheCallersVectorRegisters) {
  std::vector<std::uint8_t> data(300'000);
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = (i * i >> 7) % 13;
  std::vector<std::uint8_t> encoded(2 * data.size());
  std::vector<std::uint8_t> decoded(data.size());
  std::vector<std::uint8_t> tables(ISAL_DEF_LVL3_DEFAULT);

  for (const int size : {3, 100, 5000}) {
    EXPECT_TRUE(preserves_vector_registers([&] { crc32_iscsi(data.data(), size, 0); })) << size;
  }
  for (int level = 0; level <= ISAL_DEF_MAX_LEVEL; ++level) {
    for (const bool gzip : {false, true}) {
      SCOPED_TRACE(testing::Message() << "level " << level << ", gzip " << gzip);
      const auto deflater = std::make_unique<isal_zstream>();
      isal_deflate_stateless_init(deflater.get());
      deflater->level = level;
      deflater->level_buf = tables.data();
      deflater->level_buf_size = tables.size();
      deflater->gzip_flag = gzip ? IGZIP_GZIP : IGZIP_ZLIB;
      deflater->end_of_stream = 1;
      deflater->next_in = data.data();
      deflater->avail_in = data.size();
      deflater->next_out = encoded.data();
      deflater->avail_out = encoded.size();
      EXPECT_TRUE(preserves_vector_registers([&] { isal_deflate_stateless(deflater.get()); }));

      const auto inflater = std::make_unique<inflate_state>();
      isal_inflate_init(inflater.get());
      inflater->crc_flag = gzip ? ISAL_GZIP : ISAL_ZLIB;
      inflater->next_in = encoded.data();
      inflater->avail_in = deflater->total_out;
      inflater->next_out = decoded.data();
      inflater->avail_out = decoded.size();
      EXPECT_TRUE(preserves_vector_registers([&] { isal_inflate(inflater.get()); }));
      EXPECT_TRUE(decoded == data);
    }
  }
}

}  // namespace
}  // namespace headrace

#endif
