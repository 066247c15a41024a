octframe: 1
measurements: [band-reflectivity]
checks: [{use: boundary-steps, pixels: 6}]
