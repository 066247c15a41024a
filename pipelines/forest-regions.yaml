octframe: 1
task: boundaries
description: A random forest for fluid, drusen and other labelled regions, and for any boundaries beside them.
preprocess:
  - {use: find-lifted-retina, above_um: 80, below_um: 80, resample_um: [3.87, 15]}
  - {use: normalise-retina}
sampling: {bscans: 12, columns: 0.5, background: 1.5, near: 1}
features:
  - {use: retina-depth}
  - {use: lesion-context}
  - {use: gaussian-derivatives, sigmas_um: [[3, 10], [3, 60], [7, 25], [14, 50], [30, 120]]}
  - {use: surroundings, offsets_um: [12, 28, 56, 100], sigma_um: [6, 30]}
classifier: {use: random-forest, trees: 20, max_features: 5, min_leaf: 8, max_samples: 40000}
refine:
  - {use: clean-regions}
