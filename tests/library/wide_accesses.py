"""The kernels that are meant to access global memory 16 bytes at a time.

Each entry is a regular expression, searched for in demangled names such as
`void poolkit::cuda::entry<poolkit::cuda::(anonymous namespace)::Kernel<float, 4> >(...)`. It must
match at least one kernel, and every kernel that it matches must have such an instruction.
"""

BOTH = [
    r"::Strips<",
    r"::Sliding(Rows|Bytes)<",
    r"::Unpadded<.*, (4|8|16)(, \w+)?> > >",
    r"::Direct<.*, (4|8|16)(, \w+)?> > >",
    r"::MoveWords<uint4",
    r"::Interleave<",
    r"::PermuteTile<",
    r"::GatherWords<uint4",
    r"::Interpolate<\w+, (4|8), 1>",
    r"::ImageGrad<\w+, (4|8)>",
    r"::ArgmaxTiles<\w+, (4|8),",
    r"::ColouredScatter<",
    r"::Disjoint<\w+, (4|8)>",
    r"::AvgGradStrips<\w+, (4|8),",
    r"::GatherGrad<\w+, true>",
    r"::GlobalLanes<\w+, (4|8)>",
]
WIDE_LOADS = [*BOTH, r"::Staged<", r"::ComparePacks<", r"::CountChunks<", r"::WriteCoordinates<"]
WIDE_STORES = [*BOTH, r"::GlobalPlanes<"]
