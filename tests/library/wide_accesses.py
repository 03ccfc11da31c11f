"""The kernels that are meant to access global memory 16 bytes at a time.

Each entry is a regular expression, searched for in demangled names such as
`void poolkit::cuda::entry<poolkit::cuda::(anonymous namespace)::Kernel<float, 4> >(...)`. It must
match at least one kernel, and every kernel that it matches must have such an instruction.
"""

BOTH = [
    r"::Strips<",
    r"::Columns<",
    r"::Unpadded<.*, (4|8|16)> > >",
    r"::Direct<.*, (4|8|16)> > >",
    r"::MoveWords<uint4",
    r"::Weave<",
    r"::PermuteTile<",
    r"::GatherWords<uint4",
    r"::Blend<\w+, (4|8), 1>",
    r"::Spread<\w+, (4|8)>",
    r"::WinnerTiles<\w+, (4|8),",
    r"::Turns<",
    r"::Disjoint<\w+, (4|8)>",
    r"::ShareStrips<\w+, (4|8),",
    r"::GatherCovers<\w+, true>",
    r"::GlobalLanes<\w+, (4|8)>",
]
WIDE_LOADS = [*BOTH, r"::Bands<", r"::ComparePacks<", r"::CountChunks<", r"::ScatterRows<"]
WIDE_STORES = [*BOTH, r"::GlobalPlanes<"]
