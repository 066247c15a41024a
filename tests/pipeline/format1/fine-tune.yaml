octframe: 1
task: boundaries
description: Adapts the bundled retina model to a few labelled B-scans. Training needs the train extra.
start: retina
preprocess:
  - use: heidelberg-export
  - use: invert
  - {use: locate-retina, steps: 0}
sampling: {bscans: null, columns: 0.05}
features:
  - {use: u-net, steps: 300, rate: 0.0005}
classifier: {use: pass-through}
refine:
  - use: column-median
review: {answered: 0.6, confidence: 0.5}
