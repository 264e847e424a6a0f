# The manual as a site. `make docs` builds it, and docs/internals/manual.md describes it.
site_name: Headrace
site_dir: build/site
strict: true
hooks: [tools/manual/hook.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  custom_dir: tools/manual/theme
  font: false
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - toc.follow
extra_css: [manual.css]
extra:
  generator: false
  polyfills: [iframe-worker.js]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - offline
  - search:
      # Names stay whole, but `Model.run(inputs)` is three words.
      separator: '[\s\-,:;!=*\[\]()"`/]+|\.(?!\d)|&[lg]t;'
  - mkdocstrings:
      enable_inventory: false
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false
            docstring_section_style: list
            group_by_category: false
            heading_level: 3
            line_length: 88
            members_order: source
            separate_signature: true
            show_labels: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_root_members_full_path: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/python.md
      - tutorials/csharp.md
      - tutorials/c.md
  - Guides:
      - guides/installing.md
      - Bringing a model:
          - guides/pytorch.md
          - guides/onnx.md
          - guides/models.md
      - Building a model:
          - guides/graphs.md
          - guides/sequences.md
          - guides/control-flow.md
          - guides/custom-ops.md
      - Loading data:
          - guides/feeding.md
          - guides/pictures.md
          - guides/forecasting.md
          - guides/custom-sources.md
          - guides/augmentation.md
          - guides/migrating.md
      - Training:
          - guides/training.md
          - guides/losses.md
          - guides/optimizers.md
      - Finding problems:
          - guides/debugging.md
          - guides/profiling.md
      - Using GPUs:
          - guides/gpu.md
          - guides/precision.md
          - guides/distributed.md
      - Shipping a model:
          - guides/saving.md
          - guides/quantization.md
          - guides/serving.md
          - guides/decoding.md
  - Reference:
      - Languages:
          - reference/python.md
          - reference/python-api.md
          - reference/csharp.md
          - reference/c.md
          - reference/c-api.md
          - reference/command-line.md
          - reference/memory.md
      - Ops:
          - reference/ops.md
          - reference/op-reference.md
          - reference/convolution.md
          - reference/quantization-arithmetic.md
      - File formats:
          - reference/formats.md
          - reference/onnx-support.md
          - reference/onnx-coverage.md
          - reference/ctf.md
      - Speed:
          - reference/benchmarks.md
  - Internals:
      - How it works:
          - internals/architecture.md
          - internals/cpu-kernels.md
          - internals/cuda.md
          - internals/emulator.md
          - internals/collectives.md
          - internals/importing.md
          - internals/profiler.md
      - Changing it:
          - internals/contributing.md
          - internals/adding-an-op.md
          - internals/compatibility.md
          - internals/manual.md
  - Changelog: changelog.md
