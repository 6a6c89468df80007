site_name: pywarp
site_description: Image and volume resampling with exact gradients, on NumPy and CuPy arrays

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - Overview: index.md
  - Install: install.md
  - Using pywarp:
      - Switching from SciPy: ndimage.md
      - Conventions: conventions.md
      - Matrices and deformations: geometry.md
      - Holes, labels and flux: real-data.md
      - Gradients: gradients.md
      - Examples: examples.md
      - SciPy, PyTorch, JAX and Dask: adapters.md
      - GPU: gpu.md
      - Reference: reference.md
  - Beside other libraries:
      - Coming from: coming-from.md
      - Differences and credit: differences.md
      - Performance: performance.md
  - Working on pywarp:
      - Architecture: architecture.md
      - Contributing: contributing.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # so the site builds without the compiled extension
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            separate_signature: true
            show_root_heading: true
            show_source: false
