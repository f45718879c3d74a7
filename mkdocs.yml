site_name: Factorix
theme: readthedocs
nav:
  - index.md
  - tutorial.md
  - walkthrough.md
  - glossary.md
  - Models:
      - models.md
      - sequences.md
      - dynamic.md
      - factor-graphs.md
      - numerical-range.md
      - formats.md
      - own-format.md
      - pictures.md
      - page.md
  - Inference:
      - methods.md
      - exact.md
      - belief-propagation.md
      - loop-corrections.md
      - hard-models.md
      - optimisation.md
      - counting.md
      - decoding.md
      - analysis.md
      - decisions.md
      - causes.md
  - Learning:
      - learning.md
      - trust.md
      - data.md
  - Coming from elsewhere:
      - libdai.md
      - pgmpy-pyagrum.md
  - Reference:
      - command-line.md
      - embedding.md
      - performance.md
      - limits.md
      - api.md
  - Project:
      - architecture.md
      - contributing.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_source: false
            show_submodules: false
            filters: ["!^_"]
            inherited_members: false
