octframe: 1
task: boundaries
description: A small version of lang2013, trained on generated eyes.
boundaries: [ILM, IPL-INL, IS-OS, BM]
preprocess: [{use: flatten-retina}]
features:
  - {use: mask-distance}
  - {use: x-position}
  - {use: box-gradients, offsets: [2, 4, 8, 16]}
  - {use: structure-tensor}
classifier: {use: random-forest, trees: 10, max_features: 2, min_leaf: 3}
refine: [{use: smoothing-spline}]
