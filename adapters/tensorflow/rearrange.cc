// DepthToSpace and SpaceToDepth.

#include "tensorflow/kernel.h"
#include "tensorflow/offer.h"
#include "tensorflow/refusal.h"

namespace poolkit::tensorflow {
namespace {

// The largest block size whose square fits an int32.
constexpr int64_t kLargestBlock = 46340;

class Rearrangement final : public Kernel {
 public:
  Rearrangement(const Attributes& attributes, Op op)
      : op_(op),
        options_{.layout = attributes.string("data_format"),
                 .block = attributes.int32("block_size")} {
    const int64_t block = options_.block;
    if (op == Op::depth_to_space) {
      require(block > 1 && block <= kLargestBlock,
              "Block size should be > 1 and <= ", kLargestBlock, " but was: ", block);
    } else {
      require(block > 1, "Block size should be > 1, but was: ", block);
    }
  }

  void compute(const Call& call) const override {
    const ConstTensorView x = call.input(0);
    check_shape(x.shape);
    const Plan plan = plan_for({op_, x.shape, x.dtype, options_});
    run(plan, {x}, {call.allocate(0, plan.output_shape())});
  }

 private:
  void check_shape(const Shape& shape) const {
    const std::string& layout = options_.layout;
    const int64_t block = options_.block;
    const size_t rank = layout == "NCHW_VECT_C" ? 5 : 4;
    if (op_ == Op::depth_to_space) {
      require(shape.size() == rank, "Input rank should be: ", rank, " instead of: ", shape.size());
      const int64_t depth = shape[layout.find('C')];
      // Stock has no messages for NCHW_VECT_C on the CPU, so poolkit's are used.
      require(rank == 5 || depth % (block * block) == 0, "Input depth dimension ", depth,
              " should be divisible by: ", block * block);
    } else {
      require(shape.size() == rank, "Input rank should be ", rank, " instead of ", shape.size());
      const int64_t height = shape[layout.find('H')];
      const int64_t width = shape[layout.find('W')];
      require(width % block == 0 && height % block == 0, "Image width ", width, " and height ",
              height, " should be divisible by block_size: ", block);
    }
  }

  Op op_;
  BlockOptions options_;
};

}  // namespace

// Strings, resources and variants cannot be moved as bits, and stay with stock.
std::vector<Offer> rearrangement_offers() {
  std::vector<Type> types = real_types();
  for (const Type type : {Type::boolean, Type::complex64, Type::complex128, Type::qint8}) {
    types.push_back(type);
  }
  return {
      {"DepthToSpace", create<Rearrangement, Op::depth_to_space>, types},
      {"SpaceToDepth", create<Rearrangement, Op::space_to_depth>, types},
  };
}

}  // namespace poolkit::tensorflow
