// A model of AMX for CPUs without it, loaded by LD_PRELOAD. Each AMX instruction raises SIGILL there, and is decoded
// and carried out here as Intel's manual describes it. So the tests run the very code that the library ships.
#include <cpuid.h>
#include <ucontext.h>

#include <array>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "backend/cpu/simd/amx_permission.h"

namespace {

struct TileRegister {
  int rows = 0;  // 0 while it is not configured
  int row_bytes = 0;
  std::array<std::array<uint32_t, 16>, 16> cells{};
};

[[gnu::tls_model("initial-exec")]] thread_local std::array<TileRegister, 8> tile_registers;

// Where the hardware would fault.
void Require(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "AMX model: broken rule: %s\n", rule);
  std::abort();
}

TileRegister& Configured(int index) {
  Require(index < 8 && tile_registers[index].rows > 0, "a register must be configured before its use");
  return tile_registers[index];
}

void LoadConfiguration(const uint8_t* bytes) {
  tile_registers = {};
  Require(bytes[0] == 1, "the palette must be 1");
  for (int index = 1; index < 64; ++index) {
    const bool shape = (index >= 16 && index < 32) || (index >= 48 && index < 56);
    Require(shape || bytes[index] == 0, "the start row and the reserved bytes must be 0");
  }
  for (int index = 0; index < 8; ++index) {
    TileRegister& tile = tile_registers[index];
    tile.rows = bytes[48 + index];
    tile.row_bytes = bytes[16 + 2 * index] + 256 * bytes[17 + 2 * index];
    Require(tile.rows <= 16 && tile.row_bytes <= 64 && (tile.rows == 0) == (tile.row_bytes == 0), "a shape must fit");
  }
}

float Flushed(float value) { return std::abs(value) < 0x1p-126F ? std::copysign(0.0F, value) : value; }

// The even and the odd halves of the cells are summed apart, and subnormals count as zero throughout.
[[gnu::target("avx2,fma")]] void AddBfloatProduct(TileRegister& sums, const TileRegister& left,
                                                  const TileRegister& right) {
  Require(&sums != &left && &sums != &right && &left != &right, "the three registers must differ");
  Require(sums.rows == left.rows && sums.row_bytes == right.row_bytes && left.row_bytes == 4 * right.rows,
          "the shapes must agree");
  const auto half = [](uint32_t cell, int part) { return Flushed(std::bit_cast<float>(cell >> (16 * part) << 16)); };
  for (int row = 0; row < sums.rows; ++row) {
    std::array<std::array<float, 16>, 2> partial{};
    for (int depth = 0; depth < right.rows; ++depth) {
      for (int part = 0; part < 2; ++part) {
        const float factor = half(left.cells[row][depth], part);
        for (int column = 0; column < 16; ++column) {
          partial[part][column] =
              Flushed(std::fma(factor, half(right.cells[depth][column], part), partial[part][column]));
        }
      }
    }
    for (int column = 0; column < sums.row_bytes / 4; ++column) {
      uint32_t& sum = sums.cells[row][column];
      sum = std::bit_cast<uint32_t>(
          Flushed(Flushed(std::bit_cast<float>(sum)) + Flushed(partial[0][column] + partial[1][column])));
    }
  }
}

// An instruction with a three-byte VEX prefix and a ModRM byte.
struct VexInstruction {
  enum Prefix : uint8_t { kNone, k66, kF3, kF2 };

  explicit VexInstruction(const greg_t* registers) : next(std::bit_cast<const uint8_t*>(registers[REG_RIP])) {
    static constexpr std::array kNumbered = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                             REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    Require(next[0] == 0xC4 && (next[1] & 0x1F) == 2 && (next[2] & 0x84) == 0, "an illegal instruction must be AMX's");
    const auto extension = [inverted = next[1]](int bit) { return (inverted >> bit & 1) == 0 ? 8 : 0; };
    const int mode = next[4] >> 6;
    prefix = static_cast<Prefix>(next[2] & 3);
    third = 15 - (next[2] >> 3 & 15);
    opcode = next[3];
    first = (next[4] >> 3 & 7) + extension(7);
    second = (next[4] & 7) + extension(5);
    in_memory = mode != 3;
    next += 5;
    if (!in_memory) return;

    int base_register = second;
    const bool indexed = second % 8 == 4;
    if (indexed) {
      const int index = (*next >> 3 & 7) + extension(6);
      if (index != 4) stride = registers[kNumbered[index]] << (*next >> 6);
      base_register = (*next++ & 7) + extension(5);
    }
    const bool baseless = mode == 0 && base_register % 8 == 5;
    int32_t displacement = 0;
    if (mode == 1) displacement = std::bit_cast<int8_t>(*next++);  // NOLINT(bugprone-signed-char-misuse): it is signed
    if (mode == 2 || baseless) {
      std::memcpy(&displacement, next, sizeof(displacement));
      next += sizeof(displacement);
    }
    greg_t origin = registers[kNumbered[base_register]];
    if (baseless) origin = indexed ? 0 : std::bit_cast<greg_t>(next);
    base = std::bit_cast<uint8_t*>(origin + displacement);
  }

  const uint8_t* next;
  Prefix prefix;
  int opcode;
  int first;   // ModRM.reg
  int second;  // ModRM.r/m
  int third;   // VEX.vvvv
  bool in_memory;
  uint8_t* base = nullptr;
  int64_t stride = 0;  // the scaled index
};

void Execute(const VexInstruction& code) {
  const auto is = [&](int opcode, VexInstruction::Prefix prefix, bool in_memory) {
    return code.opcode == opcode && code.prefix == prefix && code.in_memory == in_memory;
  };
  if (is(0x49, VexInstruction::kNone, true)) {  // LDTILECFG
    LoadConfiguration(code.base + code.stride);
  } else if (is(0x49, VexInstruction::kNone, false)) {  // TILERELEASE
    tile_registers = {};
  } else if (is(0x49, VexInstruction::kF2, false)) {  // TILEZERO
    Configured(code.first).cells = {};
  } else if (is(0x4B, VexInstruction::kF2, true)) {  // TILELOADD
    TileRegister& tile = Configured(code.first);
    for (int row = 0; row < tile.rows; ++row)
      std::memcpy(&tile.cells[row], code.base + row * code.stride, tile.row_bytes);
  } else if (is(0x4B, VexInstruction::kF3, true)) {  // TILESTORED
    const TileRegister& tile = Configured(code.first);
    for (int row = 0; row < tile.rows; ++row)
      std::memcpy(code.base + row * code.stride, &tile.cells[row], tile.row_bytes);
  } else {
    Require(is(0x5C, VexInstruction::kF3, false), "the instruction must be one that the model knows");  // TDPBF16PS
    AddBfloatProduct(Configured(code.first), Configured(code.second), Configured(code.third));
  }
}

void OnIllegalInstruction(int /*signal*/, siginfo_t* /*details*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const VexInstruction instruction(registers);
  Execute(instruction);
  registers[REG_RIP] = std::bit_cast<greg_t>(instruction.next);
}

}  // namespace

// Takes the place of the library's own. A CPU with AMX would trap only some instructions, and needs no model.
bool foothill::cpu::RequestAmx() {
  unsigned unused = 0;
  unsigned features = 0;
  if (__get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 && (features >> 24 & 1) != 0) return false;
  struct sigaction action{};
  action.sa_sigaction = OnIllegalInstruction;
  action.sa_flags = SA_SIGINFO;
  return sigaction(SIGILL, &action, nullptr) == 0;
}
