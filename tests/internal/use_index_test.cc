#include "runtime/check/use_index.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>

#include "core/shared_bytes.h"

namespace foothill::check {
namespace {

Use UseOf(TensorView view, uint64_t ticket) { return {"x", std::move(view), true, nullptr, nullptr, ticket}; }

TEST(UseIndex, FindsWhatAScanFinds) {
  std::vector<std::byte> memory(1 << 14);
  std::mt19937 random(5);
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  int found = 0;
  for (int round = 0; round < 400; ++round) {
    const int pitch = between(2, 60);
    const auto some_view = [&] {
      TensorView view{&memory[8000 + between(0, 3) * pitch + between(0, 1 << round % 11)], DType::kInt8, {}, {}};
      if (between(0, 9) == 0) view.type = DType::kInt16;
      for (int axes = between(0, 3); axes > 0; --axes) {
        view.shape.push_back(between(1, 4));
        view.strides.push_back(between(0, 2) == 0 ? between(-2, 3) : pitch * between(-1, 3));
      }
      return view;
    };
    UseIndex index;
    std::vector<TensorView> views;  // by ticket, from 1
    int retired = 0;
    for (int ticket = 1; ticket <= 60; ++ticket) {
      if (between(0, 19) == 0) retired = between(retired, ticket - 1);
      index.Add(UseOf(views.emplace_back(some_view()), ticket), retired);
      const TensorView wanted = some_view();
      const int done = between(retired, ticket);
      int expected = ticket;
      while (expected > done && !ShareBytes(wanted, views[expected - 1])) --expected;
      const Use* use = index.Latest(wanted, done);
      ASSERT_EQ(use != nullptr ? use->ticket : done, expected) << "round " << round << ", ticket " << ticket;
      found += use != nullptr ? 1 : 0;
    }
  }
  EXPECT_GT(found, 3000);
}

TEST(UseIndex, ASearchLooksAtFewOfManyPieces) {
  constexpr int64_t kPieces = 4096;
  std::vector<std::byte> memory(kPieces * 64);
  const auto view = [&](int64_t first, Dims shape, Dims strides) {
    return TensorView{&memory[first], DType::kInt8, std::move(shape), std::move(strides)};
  };
  const std::vector<std::function<TensorView(int64_t)>> cuts = {
      [&](int64_t piece) { return view(piece * 64, {1 + piece % 64}, {1}); },
      [&](int64_t column) { return view(column, {64}, {kPieces}); },
      [&](int64_t token) { return view(token * 4, {2, 8, 4}, {kPieces * 32, kPieces * 4, 1}); },
      [&](int64_t tile) { return view(tile / 64 * 4096 + tile % 64 * 8, {8, 8}, {512, 1}); },
  };
  std::vector<int64_t> order(kPieces);
  std::iota(order.begin(), order.end(), 0);
  for (const bool shuffled : {false, true}) {
    if (shuffled) std::ranges::shuffle(order, std::mt19937(6));
    for (const auto& cut : cuts) {
      UseIndex index;
      uint64_t ticket = 0;
      int64_t steps = 0;
      for (const int64_t piece : order) {
        ASSERT_EQ(index.Latest(cut(piece), 0, &steps), nullptr);
        index.Add(UseOf(cut(piece), ++ticket), 0);
        // All of the block, after a wait for all but the last use.
        ASSERT_NE(index.Latest(view(0, {kPieces * 64}, {1}), ticket - 1, &steps), nullptr);
      }
      EXPECT_LT(steps / kPieces, 64) << "cut " << &cut - cuts.data();  // a scan takes 2048
    }
  }
}

TEST(UseIndex, RepeatedAndRetiredUsesDoNotPileUp) {
  std::vector<std::byte> memory(5000);
  UseIndex repeated;
  UseIndex retired;
  for (uint64_t ticket = 20; ticket < memory.size(); ++ticket) {
    repeated.Add(UseOf(TensorView::Bytes(&memory[ticket % 20], 1), ticket), 0);
    retired.Add(UseOf(TensorView::Bytes(&memory[ticket], 1), ticket), ticket - 20);
  }
  EXPECT_EQ(repeated.size(), 20);
  EXPECT_LT(retired.size(), 60);
}

}  // namespace
}  // namespace foothill::check
