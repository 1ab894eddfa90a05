site_name: optuna_zoo
theme:
  name: readthedocs
  navigation_depth: 3
exclude_docs: |
  *.py
  __pycache__/
extra_css: [site.css]
hooks: [docs/site_links.py]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight: {use_pygments: false}
  - pymdownx.superfences
  - toc: {toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/api/signatures.py]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false # The networks declare their parameters as class attributes.
nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - How to:
      - howto/rare_class.md
      - howto/text.md
      - howto/explaining.md
      - howto/forecast.md
      - howto/intervals.md
      - howto/retraining.md
      - howto/ranking.md
      - howto/survival.md
      - howto/anomalies.md
      - howto/onnx.md
      - howto/cluster.md
      - howto/grid_search.md
      - howto/own_objective.md
      - howto/sampler.md
  - Manual:
      - tune.md
      - results.md
      - data.md
      - validation.md
      - decisions.md
      - choosing.md
      - pipelines.md
      - time.md
      - parallel.md
      - storage.md
      - dashboard.md
      - deploy.md
      - extending.md
      - samplers.md
  - Models:
      - families.md
      - anomalies.md
      - detectors.md
      - reduction.md
      - kernels.md
      - neural.md
      - semi_supervised.md
  - API reference:
      - api/search.md
      - api/spaces.md
      - api/samplers.md
      - api/plots.md
      - api/estimators.md
      - api/networks.md
      - api/deployed.md
  - Background:
      - benchmarks.md
      - architecture.md
