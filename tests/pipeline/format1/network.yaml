octframe: 1
task: boundaries
boundaries: [ILM, IS-OS, BM]
preprocess:
  - use: heidelberg-export
  - use: invert
  - {use: locate-retina, widths: [8, 8, 8], steps: 400, rate: 0.02}
sampling: {bscans: null, columns: 0.05}
features:
  - {use: u-net, widths: [8, 8, 8], steps: 400, rate: 0.02}
classifier: {use: pass-through}
refine:
  - use: column-median
