#include "core/dims.h"

#include <gtest/gtest.h>

#include <random>

namespace foothill {
namespace {

TEST(Dims, BehavesAsAVectorOnBothSidesOfItsInlineSize) {
  std::mt19937_64 random(1);
  Dims dims;
  std::vector<int64_t> model;
  for (int64_t step = 0; step < 5000; ++step) {
    const size_t count = random() % 12;
    const auto place = static_cast<int64_t>(random() % (model.size() + 1));
    const auto both = [&](const auto& change) { change(dims), change(model); };
    const Dims before = dims;
    const std::vector<int64_t> model_before = model;
    switch (random() % 7) {
      case 0: both([&](auto& each) { each.push_back(step); }); break;
      case 1: both([&](auto& each) { each.resize(count, step); }); break;
      case 2: both([&](auto& each) { each.insert(each.begin() + place, count, step); }); break;
      case 3: both([&](auto& each) { each.insert(each.begin() + place, {step, -step}); }); break;
      case 4: both([&](auto& each) { each.erase(each.begin() + place / 2, each.begin() + place); }); break;
      case 5: both([&](auto& each) { each = {each.begin() + place, each.end()}; }); break;
      default: {
        Dims moved = std::move(dims);
        dims = Dims(count);
        dims = moved;
      }
    }
    ASSERT_EQ(std::vector(dims.begin(), dims.end()), model) << "at step " << step;
    ASSERT_EQ(dims == before, model == model_before);
    ASSERT_EQ(dims < before, model < model_before);
  }
}

}  // namespace
}  // namespace foothill
