octframe: 1
task: boundaries
description: Shortest paths through the image's gradients, after Chiu et al. 2010. It needs no training.
boundaries: [ILM, RNFL-GCL, IPL-INL, INL-OPL, OPL-ONL, IS-OS, OS-RPE, BM]
preprocess:
  - {use: heidelberg-export}
  - {use: invert}
refine:
  - {use: graph-search}
review: {confidence: 0.5}
