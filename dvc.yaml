# The pipeline. Each stage depends on its data, its parameters and the code that can change its result.
# A stage that is switched off, or has no images to work on, writes an output that says so.
stages:
  protect:
    cmd: python -m stages.protect
    # A file put among a stage's outputs makes DVC rerun that stage, and no dependency can watch for that.
    always_changed: true
    outs:
    - data/prepared/protected.txt: {cache: false}

  configure:
    cmd: python -m stages.configure
    deps: [data/prepared/protected.txt, stages/configure.py]
    # Every parameter but those that say where a run happens.
    params: [datasets, sources, keep_dateline, split_seed, seeds, choose_by, text_views, view_settings, scaling,
             autoencoders, training, grid, subsets, single_views, references, views, tokens, regions, mvir,
             mvir_studies, pairs, tuning, detector, compute.precision]
    outs:
    # Not cached, so that DVC runs this stage and never restores it.
    - data/prepared/checked.txt: {cache: false}

  prepare:
    foreach: ${datasets}
    do:
      cmd: python -m stages.prepare ${item}
      deps: [data/prepared/checked.txt, "data/raw/${item}",
             stages/prepare.py, pipeline/datasets, pipeline/items, pipeline/store, pipeline/config.py,
             pipeline/matrices.py]
      params: ["sources.${item}", split_seed, keep_dateline]
      outs: ["data/prepared/${item}"]

  view:
    matrix:
      dataset: ${datasets}
      view: ${text_views}
    cmd: python -m stages.view ${item.dataset} ${item.view}
    deps: ["data/prepared/${item.dataset}", data/pretrained,
           stages/view.py, pipeline/items, pipeline/store, pipeline/tuning, pipeline/views, pipeline/config.py,
           pipeline/device.py, pipeline/fitted.py, pipeline/matrices.py]
    params: ["view_settings.${item.view}", compute.precision]
    outs: ["data/features/${item.dataset}/views/${item.view}"]

  input:
    matrix:
      dataset: ${datasets}
      kind: [tokens, regions, pairs]
    cmd: python -m stages.input ${item.dataset} ${item.kind}
    deps: ["data/prepared/${item.dataset}", data/pretrained,
           stages/input.py, pipeline/items, pipeline/store, pipeline/views, pipeline/config.py, pipeline/device.py,
           pipeline/fitted.py, pipeline/matrices.py]
    params: ["${item.kind}", regions.max_images, pairs.enabled, mvir.enabled, mvir.tuned_layers, compute.precision]
    outs: ["data/features/${item.dataset}/${item.kind}"]

  baselines:
    foreach: ${datasets}
    do:
      cmd: python -m stages.reference ${item} baselines
      deps: ["data/prepared/${item}",
             stages/reference.py, pipeline/autoencoders, pipeline/classifiers, pipeline/items, pipeline/statistics,
             pipeline/store, pipeline/studies, pipeline/views, pipeline/config.py, pipeline/device.py,
             pipeline/fitted.py, pipeline/matrices.py]
      params: [seeds]
      outs: ["data/results/${item}/baselines"]

  single_views:
    foreach: ${datasets}
    do:
      cmd: python -m stages.reference ${item} single_views
      deps: ["data/prepared/${item}", "data/features/${item}/views",
             stages/reference.py, pipeline/autoencoders, pipeline/classifiers, pipeline/items, pipeline/statistics,
             pipeline/store, pipeline/studies, pipeline/views, pipeline/config.py, pipeline/device.py,
             pipeline/fitted.py, pipeline/matrices.py]
      params: [single_views, seeds, text_views, scaling, grid.classifiers, grid.recipe]
      outs: ["data/results/${item}/single_views"]

  references:
    foreach: ${datasets}
    do:
      cmd: python -m stages.reference ${item} references
      deps: ["data/prepared/${item}", "data/features/${item}/views",
             stages/reference.py, pipeline/autoencoders, pipeline/classifiers, pipeline/items, pipeline/statistics,
             pipeline/store, pipeline/studies, pipeline/views, pipeline/config.py, pipeline/device.py,
             pipeline/fitted.py, pipeline/matrices.py]
      params: [references, grid.latents, seeds, text_views, scaling, grid.classifiers, grid.recipe]
      outs: ["data/results/${item}/references"]

  grid:
    matrix:
      dataset: ${datasets}
      model: ${autoencoders}
    cmd: python -m stages.grid ${item.dataset} ${item.model}
    deps: ["data/prepared/${item.dataset}", "data/features/${item.dataset}/views",
           stages/grid.py, pipeline/autoencoders, pipeline/classifiers, pipeline/items, pipeline/statistics,
           pipeline/store, pipeline/studies, pipeline/views, pipeline/config.py, pipeline/device.py, pipeline/fitted.py,
           pipeline/matrices.py]
    params: [grid, training, seeds, text_views, scaling, choose_by, compute.precision]
    outs: ["data/results/${item.dataset}/grid/${item.model}"]

  subsets:
    foreach: ${datasets}
    do:
      cmd: python -m stages.subsets ${item}
      deps: ["data/prepared/${item}", "data/features/${item}/views",
             stages/subsets.py, pipeline/autoencoders, pipeline/classifiers, pipeline/items, pipeline/statistics,
             pipeline/store, pipeline/studies, pipeline/views, pipeline/config.py, pipeline/device.py,
             pipeline/fitted.py, pipeline/matrices.py]
      params: [subsets, training, seeds, text_views, scaling, grid.classifiers, grid.recipe, choose_by,
               compute.precision]
      outs: ["data/results/${item}/subsets"]

  probe:
    foreach: ${datasets}
    do:
      cmd: python -m stages.probe ${item}
      deps: ["data/prepared/${item}", "data/features/${item}/tokens", "data/features/${item}/regions",
             stages/probe.py, pipeline/classifiers, pipeline/detector, pipeline/items, pipeline/mvir,
             pipeline/statistics, pipeline/store, pipeline/studies, pipeline/tuning, pipeline/views, pipeline/config.py,
             pipeline/device.py, pipeline/fitted.py, pipeline/matrices.py]
      params: [seeds, compute.precision]
      outs: ["data/results/${item}/probe"]

  mvir:
    foreach: ${datasets}
    do:
      cmd: python -m stages.mvir ${item} main
      deps: ["data/prepared/${item}", "data/features/${item}/tokens", "data/features/${item}/regions",
             stages/mvir.py, pipeline/classifiers, pipeline/detector, pipeline/items, pipeline/mvir,
             pipeline/statistics, pipeline/store, pipeline/studies, pipeline/tuning, pipeline/views, pipeline/config.py,
             pipeline/device.py, pipeline/fitted.py, pipeline/matrices.py]
      params: [views, mvir, seeds, compute.precision]
      outs: ["data/results/${item}/mvir"]

  mvir_study:
    matrix:
      dataset: ${datasets}
      study: [ablations, layers, views]
    cmd: python -m stages.mvir ${item.dataset} ${item.study}
    deps: ["data/prepared/${item.dataset}", "data/features/${item.dataset}/tokens",
           "data/features/${item.dataset}/regions",
           stages/mvir.py, pipeline/classifiers, pipeline/detector, pipeline/items, pipeline/mvir, pipeline/statistics,
           pipeline/store, pipeline/studies, pipeline/tuning, pipeline/views, pipeline/config.py, pipeline/device.py,
           pipeline/fitted.py, pipeline/matrices.py]
    params: ["mvir_studies.${item.study}", mvir_studies.tuned, views, mvir, seeds, compute.precision]
    outs: ["data/results/${item.dataset}/mvir_${item.study}"]

  detector:
    foreach: ${datasets}
    do:
      cmd: python -m stages.detector ${item}
      deps: ["data/prepared/${item}", "data/features/${item}/views", "data/features/${item}/tokens",
             "data/features/${item}/regions", "data/features/${item}/pairs", "data/results/${item}/single_views",
             "data/results/${item}/grid", "data/results/${item}/mvir",
             stages/detector.py, pipeline/autoencoders, pipeline/building, pipeline/classifiers, pipeline/detector,
             pipeline/items, pipeline/mvir, pipeline/statistics, pipeline/store, pipeline/studies, pipeline/tuning,
             pipeline/views, pipeline/config.py, pipeline/device.py, pipeline/fitted.py, pipeline/matrices.py]
      params: [detector, tuning, seeds, choose_by, text_views, autoencoders, scaling, grid.recipe, mvir.residual,
               keep_dateline, compute.precision]
      outs: ["models/${item}", "data/results/${item}/detector"]
      plots:
      - metrics/${item}/robustness.csv: {cache: false, template: bar_horizontal, x: flip_rate, y: rewrite}
      - metrics/${item}/learning_curve.csv: {cache: false, template: scatter, x: labels, y: macro_f1}

  analyse:
    foreach: ${datasets}
    do:
      cmd: python -m stages.analyse ${item}
      deps: ["data/prepared/${item}", "data/features/${item}/views", "data/features/${item}/tokens",
             "data/features/${item}/regions", "data/features/${item}/pairs", "data/results/${item}/baselines",
             "data/results/${item}/single_views", "data/results/${item}/references", "data/results/${item}/grid",
             "data/results/${item}/subsets", "data/results/${item}/probe", "data/results/${item}/mvir",
             "data/results/${item}/mvir_ablations", "data/results/${item}/mvir_layers",
             "data/results/${item}/mvir_views", "data/results/${item}/detector",
             stages/analyse.py, pipeline/items, pipeline/report, pipeline/statistics, pipeline/store, pipeline/studies,
             pipeline/config.py, pipeline/matrices.py]
      params: [choose_by, seeds, keep_dateline, text_views, autoencoders, scaling, training, grid, subsets, views, regions,
               mvir]
      outs:
      - data/results/${item}/analysis
      - metrics/${item}/vector
      - metrics/${item}/audit.json: {cache: false}
      metrics:
      - metrics/${item}/details.json: {cache: false}
      plots:
      - metrics/${item}/figures
      - metrics/${item}/grid.csv: {cache: false, template: scatter, x: valid_accuracy, y: test_accuracy}
      - metrics/${item}/subsets.csv: {cache: false, template: scatter, x: size, y: test_macro_f1}
      - metrics/${item}/single_views.csv: {cache: false, template: scatter, x: valid_accuracy, y: test_accuracy}
      - metrics/${item}/references.csv: {cache: false, template: scatter, x: valid_accuracy, y: test_accuracy}
      - metrics/${item}/mvir.csv: {cache: false, template: scatter, x: views, y: test_accuracy}

  transfer:
    cmd: python -m stages.transfer
    deps: [data/prepared, data/results, models,
           stages/transfer.py, pipeline/autoencoders, pipeline/building, pipeline/classifiers, pipeline/detector,
           pipeline/items, pipeline/mvir, pipeline/statistics, pipeline/store, pipeline/studies, pipeline/tuning,
           pipeline/views, pipeline/config.py, pipeline/device.py, pipeline/fitted.py, pipeline/matrices.py]
    params: [datasets, compute.precision]
    plots:
    - metrics/transfer.csv: {cache: false, template: scatter, x: accuracy, y: macro_f1}

  report:
    cmd: python -m stages.report
    deps: [data/results, metrics/transfer.csv,
           stages/report.py, pipeline/report, pipeline/store, pipeline/config.py]
    params: [datasets]
    outs: [metrics/report.html, metrics/tables]
    metrics:
    - metrics/summary.json: {cache: false}

  check:
    cmd: python -m stages.check
    deps: [metrics/report.html, metrics/summary.json, stages/check.py]
