octframe: 1
description: The bundled methods for retinal boundaries, on the same folds. It needs the train extra.
folds: 3
pipelines: [chiu2010, lang2013-paper, lang2013, forest, network]
