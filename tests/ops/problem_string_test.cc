#include "support/check.h"

namespace poolkit::testing {
namespace {

TEST(ProblemString, RoundTrips) {
  for (const char* text : {
           "max_pool shape=1,64,112,112 dtype=float32 layout=NCHW window=3 strides=2 padding=1",
           "max_pool shape=9 dtype=bfloat16 layout=l window=2 padding=same_lower "
           "return_indices=true",
           "avg_pool_grad shape=0,-1 dtype=float64 layout=HW window=0,2 padding=0:1,-2 "
           "dilation=1,3 "
           "ceil_mode=true count_include_pad=true divisor=-9223372036854775808",
           "avg_pool shape= dtype=float16 layout= window= padding= dilation=",
           "space_to_depth shape=4,4,3 dtype=bytes16 layout=HWC block=2 mode=CRD",
           "lp_pool shape=4 dtype=float32 layout=W window=2 p=0.1",
           "reduce_window shape=4 dtype=int8 reducer=min window=2 padding=-1:0 base_dilation=3",
           "roi_align shape=1,4,4 other_shape=2,4 dtype=float32 layout=NHW output_size=7 "
           "aligned=false "
           "spatial_scale=1e-300 mode=onnx_max",
           "crop_and_resize shape=1,4,4 other_shape=2,4 dtype=float32 layout=NHW crop_size=2 "
           "method=bilinear extrapolation_value=-0",
           "gather shape=4 other_shape= dtype=bool axis=-1",
           "window_filter shape=4,4 dtype=int64 reducer=rank footprint=2,3:110011 axes=1,0 "
           "border=wrap,constant fill=-9223372036854775807 origin=0,1 rank=-1",
           "window_filter shape= dtype=float32 reducer=max footprint=:1 axes= fill=-0.0 "
           "missing=0.1",
           "rolling shape=4 dtype=float32 reducer=std window=3 center=true ddof=1 missing=nan",
           "block_reduce shape=4 dtype=uint64 reducer=mode block=2 edge=trim "
           "missing=18446744073709551615 min_count=0 result_dtype=float64",
       }) {
    EXPECT_EQ(to_string(problem_of(text)), text);
  }
}

TEST(ProblemString, EveryOpHasItsOwnNameAndOptions) {
  for (const Op op : all_ops()) {
    const Problem problem{op, {2}, DType::float32, default_options(op)};
    EXPECT_EQ(problem_of(to_string(problem)), problem) << to_string(problem);
  }
}

TEST(ProblemString, OtherSpellings) {
  EXPECT_EQ(problem_of("  MAX_POOL\twindow=3x3 padding=SAME ceil_mode=0 dtype=F16 layout=HW "
                       "shape=8x8 # note\r\n"),
            problem_of("max_pool shape=8,8 dtype=float16 layout=HW window=3,3 padding=same"));
}

TEST(ProblemString, TakesWhatPeopleType) {
  const Problem clean = problem_of("max_pool window=3,3 strides=2 padding=same_lower ceil_mode=1");
  for (const char* text : {
           "max-pool WINDOW=3,3 Strides=2 padding=same-lower ceil-mode=True",
           "Max_Pool window=(3,3) strides=(2,) padding='same_lower' ceil_mode=true",
           "max_pool window=[3, 3] strides=[ 2 ] padding=\"SAME_LOWER\" ceil_mode=true",
           "max_pool, window = (3, 3), strides = 2, padding = same_lower, ceil_mode = True,",
           "max_pool window=3, 3 strides=2,padding=same_lower,ceil_mode=1",
           "max_pool window=[3 3] strides= 2 padding =same_lower ceil_mode=1",
           "max_pool window=3X3 strides=2 padding=same_lower ceil_mode=1",
       }) {
    EXPECT_EQ(problem_of(text), clean) << text;
  }
}

TEST(ProblemString, ReadsBracketsAroundPaddingAsPythonDoes) {
  for (const auto& [typed, clean] : std::initializer_list<std::pair<std::string, std::string>>{
           {"(1, 2)", "1,2"},
           {"[(1, 2)]", "1:2"},
           {"((0, 1), (2, 3))", "0:1,2:3"},
           {"(0, 1), 2", "0:1,2"},
           {"[0 : 1, [-2, 3]]", "0:1,-2:3"},
           {"()", ""},
       }) {
    EXPECT_EQ(problem_of("max_pool padding=" + typed), problem_of("max_pool padding=" + clean))
        << typed;
  }
}

TEST(ProblemString, HintsAtTheNearestKnownWord) {
  for (const auto& [text, hint] : std::initializer_list<std::pair<const char*, std::string>>{
           {"maxpool", "max_pool"},
           {"MaxPool2d", "max_pool"},
           {"avg_pol", "avg_pool"},
           {"mean_pool", "avg_pool"},
           {"pixel_shuffle", "depth_to_space"},
           {"max_pool stride=2", "strides"},
           {"max_pool windwo=2", "window"},
           {"max_pool --window=2", "window"},
           {"max_pool kernel_size=2", "window"},
           {"max_pool pad=1", "padding"},
           {"max_pool padding=smae", "same"},
           {"max_pool ceil_mode=ture", "true"},
           {"max_pool dtype=unit8", "uint8"},
           {"max_pool dtype=double", "float64"},
           {"crop_and_resize method=linear", "bilinear"},
           {"roi_align mode=mean", "avg"},
       }) {
    const std::string message = parse_problem(text).status().message();
    EXPECT_TRUE(message.ends_with("; did you mean '" + hint + "'?")) << message;
  }
  for (const char* text : {"convolve", "max_pool block=2", "reduce_window reducer=mean"}) {
    EXPECT_TRUE(parse_problem(text).status().message().ends_with("'")) << text;
  }
}

TEST(ProblemString, DefaultsFillWhatIsLeftOut) {
  const Problem defaults = problem_of("max_pool shape=4,4,3 dtype=u8 layout=HWC window=9");
  EXPECT_EQ(*parse_problem("space_to_depth block=2", defaults),
            problem_of("space_to_depth shape=4,4,3 dtype=u8 layout=HWC block=2"));
}

TEST(ProblemString, ModesOnTheirOwn) {
  EXPECT_EQ(*parse_block_mode("crd"), BlockMode::crd);
  EXPECT_EQ(parse_block_mode("RCD").status().message(),
            "mode must be DCR or CRD but is 'RCD'; did you mean 'CRD'?");
  EXPECT_EQ(*parse_padding_mode("Same_Lower"), Padding::same_lower());
}

TEST(ProblemString, Mistakes) {
  for (const auto& [text, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"", "op must be one of max_pool"},
           {"max_pool 3", "max_pool: problem must have key=value words after the op but has '3'"},
           {"max_pool window=2 window=3", "max_pool: window is given twice"},
           {"max_pool window=2 WINDOW=3", "max_pool: window is given twice"},
           {"max_pool window=2 2", "max_pool: problem must have key=value words after the op"},
           {"max_pool window=(2,2", "max_pool: window must be a 64-bit integer but is '(2,2'"},
           {"max_pool window=(2,2]", "max_pool: window must be a 64-bit integer but is '(2,2]'"},
           {"max_pool window=((2,2))", "max_pool: window must be a 64-bit integer but is '(2,2)'"},
           {"max_pool padding=[(1,2,3)]", "max_pool: padding must be a number or before:after"},
           {"max_pool window=2,,2", "max_pool: window must be a 64-bit integer but is ''"},
           {"max_pool window=2.5", "max_pool: window must be a 64-bit integer but is '2.5'"},
           {"max_pool shape=9223372036854775808", "max_pool: shape must be a 64-bit integer"},
           {"max_pool padding=1:2:3", "max_pool: padding must be a number or before:after"},
           {"max_pool ceil_mode=yes", "max_pool: ceil_mode must be true or false but is 'yes'"},
           {"max_pool dtype=float", "max_pool: dtype must be a type such as float32"},
           {"lp_pool p=2x", "lp_pool: p must be a number but is '2x'"},
           {"reduce_window reducer=mean",
            "reduce_window: reducer must be max, min or sum but is 'mean'"},
           {"max_pool other_shape=2", "max_pool: key must be one of shape, dtype, layout"},
           {"depth_to_space window=2",
            "depth_to_space: key must be one of shape, dtype, layout, block"},
       }) {
    const std::string actual = parse_problem(text).status().message();
    EXPECT_TRUE(actual.starts_with(message)) << actual;
  }
}

}  // namespace
}  // namespace poolkit::testing
