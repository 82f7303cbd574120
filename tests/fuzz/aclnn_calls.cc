#include <cmath>
#include <numeric>
#include <string>

#include "aclnnop/aclnn_block_sparse_attention.h"
#include "aclnnop/aclnn_block_sparse_attention_grad.h"
#include "aclnnop/aclnn_strided_slice.h"
#include "fuzz/arena.h"
#include "support/elementwise_doors.h"

namespace foothill::fuzz {
namespace {

// What the forward and the backward pass share. Dims may turn hostile for all tensors at once, so that they agree.
struct SparseArguments {
  SparseArguments(Input& in, Arena& memory, bool may_page) : input(in), arena(memory) {
    const int64_t batch = input.Between(1, 3);
    for (int64_t sequence = 0; sequence < batch; ++sequence) {
      for (Shape* side : {&query_lengths, &key_lengths}) side->push_back(input.Between(0, input.OneIn(4) ? 270 : 20));
    }
    const Shape block = {input.OneOf<int64_t>({128, 1, 7, 64, INT64_MAX}),
                         input.OneOf<int64_t>({128, 16, 48, 1LL << 62})};
    const Shape longest = {std::ranges::max(query_lengths), std::ranges::max(key_lengths)};
    const auto blocks = [&](size_t side) { return longest[side] == 0 ? 0 : (longest[side] - 1) / block[side] + 1; };
    query_shape = ShapeOf(query_lengths, heads);
    key_shape = ShapeOf(key_lengths, kv_heads);
    if (input.OneIn(16)) {
      const size_t axis = input.Between(0, std::ssize(query_shape) - 1);
      query_shape[axis] = key_shape[axis] = input.Extreme(key_shape[axis]);
    }
    if (may_page && input.OneIn(4)) {
      page_size = input.OneOf<int64_t>({16, 1, 5, 128});
      key_layout = input.OneOf<const char*>({"PA_BNBD", "PA_BBND"});
      key_shape = key_layout == "PA_BNBD" ? Shape{5, kv_heads, page_size, size} : Shape{5, page_size, kv_heads, size};
      block_table = arena.Tensor(ACL_INT32, {batch, (longest[1] + page_size - 1) / page_size}, 5);
    }
    if (!input.OneIn(4)) block_mask = arena.Tensor(ACL_INT8, {batch, heads, blocks(0), blocks(1)});
    if (mask_type == 1 || (mask_type == 0 && input.OneIn(4))) {
      token_mask = arena.Tensor(ACL_BOOL, input.OneIn(2) ? longest : Shape{batch, heads, longest[0], longest[1]});
    }
    if (mask_type == 4 || token_mask != nullptr) {
      for (int64_t& bound : window) bound = input.OneIn(4) ? input.Extreme(0) : input.Between(-20, 100);
    }
    block_shape = arena.Array(block);
    if (layout == "TND" || page_size > 0 || input.OneIn(2)) {
      lengths = {arena.Array(query_lengths), arena.Array(key_lengths)};
    }
    if (input.OneIn(256)) key_layout = std::string(input.Between(0, 300), static_cast<char>(input.Byte()));
    for (int64_t* number : {&kv_heads, &mask_type, &page_size}) *number = input.Hostile(*number);
  }

  Shape ShapeOf(const Shape& tokens, int64_t head_count) const {
    if (layout == "TND") return {std::reduce(tokens.begin(), tokens.end()), head_count, size};
    if (layout == "BNSD") return {std::ssize(tokens), head_count, std::ranges::max(tokens), size};
    return {std::ssize(tokens), std::ranges::max(tokens), head_count, size};
  }

  aclTensor* LikeQuery() const { return arena.Tensor(type, query_shape); }
  aclTensor* LikeKey() const { return arena.Tensor(type, key_shape); }
  aclTensor* Lse() const {
    Shape shape = query_shape;
    shape.back() = 1;
    return arena.Tensor(ACL_FLOAT, shape);
  }

  Input& input;
  Arena& arena;
  aclDataType type = input.OneOf({ACL_BF16, ACL_FLOAT16, ACL_FLOAT});
  std::string layout = input.OneOf<const char*>({"BNSD", "TND", "BSND"});
  std::string key_layout = layout;
  int64_t kv_heads = input.Between(1, 2);
  int64_t heads = kv_heads * input.Between(1, 3);
  int64_t size = input.OneIn(8) ? input.Between(1, 257) : input.OneOf<int64_t>({16, 64, 3, 33});
  int64_t mask_type = input.Between(0, 4);
  double scale = input.OneOf<double>({0.125, 0.125, 0, -1e30, 1e300, NAN});
  int64_t page_size = 0;
  Shape window = {INT32_MAX, INT32_MAX};
  Shape query_lengths, key_lengths, query_shape, key_shape;
  std::vector<aclIntArray*> lengths = {nullptr, nullptr};
  aclIntArray* block_shape = nullptr;
  aclTensor* block_mask = nullptr;
  aclTensor* token_mask = nullptr;
  aclTensor* block_table = nullptr;
};

}  // namespace

bool FuzzStridedSlice(Input& input) {
  Arena arena(input);
  Shape shape(input.Between(0, input.OneIn(4) ? 8 : 3));
  Shape begin, end, steps, result;  // NOLINT(readability-isolate-declaration)
  Shape masks(5);
  for (int64_t& size : shape) {
    size = input.Between(1, shape.size() > 3 ? 5 : 70);
    const int64_t bit = int64_t{1} << begin.size();
    const int64_t step = input.OneIn(8) ? input.Extreme(size) | 1 : input.OneOf<int64_t>({1, -1, 2, 3, -5});
    begin.push_back(input.Between(0, size - 1));
    end.push_back(step > 0 ? INT64_MAX : INT64_MIN);
    steps.push_back(step);
    if (step > 0 && input.OneIn(8)) {
      masks[4] |= bit;
    } else {
      result.push_back(std::abs((step > 0 ? size - 1 - begin.back() : begin.back()) / step) + 1);
    }
  }
  for (int64_t& mask : masks) mask = input.OneIn(32) ? input.Extreme(mask) : mask;
  const aclDataType type = input.OneOf({ACL_UINT8, ACL_BF16, ACL_FLOAT, ACL_COMPLEX64});
  const std::vector arrays = {arena.Array(begin), arena.Array(end), arena.Array(steps)};
  const std::vector tensors = {arena.Tensor(type, shape), arena.Tensor(type, result)};
  Planned plan;
  return plan.Launch(
      aclnnStridedSliceGetWorkspaceSize(tensors[0], arrays[0], arrays[1], arrays[2], masks[0], masks[1], masks[2],
                                        masks[3], masks[4], tensors[1], &plan.size, &plan.executor),
      aclnnStridedSlice, arena);
}

bool FuzzElementwise(Input& input) {
  Arena arena(input);
  const test::ElementwiseDoors& doors = test::kElementwiseDoors[input.Between(0, test::kElementwiseDoors.size() - 1)];
  const auto any_type = [&, types = doors.row->types] {
    return static_cast<aclDataType>(types[input.Between(0, std::ssize(types) - 1)]);
  };
  const aclDataType usual_type = any_type();
  Shape shape(input.Between(0, input.OneIn(4) ? 8 : 3));
  for (int64_t& size : shape) size = input.Hostile(input.Between(1, shape.size() > 3 ? 4 : 50));

  int64_t mode = input.Hostile(input.Between(0, 2));
  std::vector<void*> handles;
  for (const auto& [role, name] : doors.row->parameters) {
    if (IsMode(role)) {
      handles.push_back(&mode);
      continue;
    }
    const aclDataType type = role == Role::kMask ? ACL_BOOL : input.OneIn(4) ? any_type() : usual_type;
    Shape own = shape;
    if (role == Role::kInput && input.OneIn(4)) {
      own.erase(own.begin(), own.begin() + input.Between(0, std::ssize(own)));
      for (int64_t& size : own) size = input.OneIn(2) ? 1 : size;
    }
    handles.push_back(IsScalar(role) ? static_cast<void*>(arena.Scalar(type)) : arena.Tensor(type, own));
  }
  Planned plan;
  return plan.Launch(doors.plan(handles, &plan.size, &plan.executor), doors.launch, arena);
}

bool FuzzBlockSparseAttention(Input& input) {
  Arena arena(input);
  SparseArguments call(input, arena, /*may_page=*/true);
  const std::vector tensors = {call.LikeQuery(), call.LikeKey(), call.LikeKey(), call.LikeQuery(), call.Lse()};
  const Shape flags = {input.Hostile(0), input.Hostile(input.Between(0, 1))};
  Planned plan;
  return plan.Launch(aclnnBlockSparseAttentionGetWorkspaceSize(
                         tensors[0], tensors[1], tensors[2], call.block_mask, call.token_mask, call.block_shape,
                         call.lengths[0], call.lengths[1], call.block_table, call.layout.data(), call.key_layout.data(),
                         call.kv_heads, call.mask_type, call.scale, flags[0], call.page_size, call.window[0],
                         call.window[1], flags[1], tensors[3], tensors[4], &plan.size, &plan.executor),
                     aclnnBlockSparseAttention, arena);
}

bool FuzzBlockSparseAttentionGrad(Input& input) {
  Arena arena(input);
  SparseArguments call(input, arena, /*may_page=*/false);
  const std::vector in = {call.LikeQuery(), call.LikeQuery(), call.LikeKey(),
                          call.LikeKey(),   call.LikeQuery(), call.Lse()};
  const std::vector out = {call.LikeQuery(), call.LikeKey(), call.LikeKey()};
  Planned plan;
  return plan.Launch(
      aclnnBlockSparseAttentionGradGetWorkspaceSize(
          in[0], in[1], in[2], in[3], in[4], in[5], call.block_mask, call.token_mask, call.block_shape, call.lengths[0],
          call.lengths[1], call.layout.data(), call.key_layout.data(), call.kv_heads, call.mask_type, call.scale,
          call.window[0], call.window[1], out[0], out[1], out[2], &plan.size, &plan.executor),
      aclnnBlockSparseAttentionGrad, arena);
}

}  // namespace foothill::fuzz
