site_name: Factorix
theme: readthedocs
nav:
  - Start:
      - index.md
      - tutorial.md
      - walkthrough.md
      - glossary.md
  - Build a model:
      - models.md
      - factor-graphs.md
      - sequences.md
      - dynamic.md
      - numerical-range.md
  - Ask it:
      - hard-models.md
      - methods.md
      - exact.md
      - belief-propagation.md
      - loop-corrections.md
  - Optimise, count, decode:
      - optimisation.md
      - counting.md
      - decoding.md
  - Learn from data:
      - data.md
      - learning.md
      - trust.md
  - Explain and decide:
      - analysis.md
      - decisions.md
      - causes.md
  - Save and show:
      - formats.md
      - own-format.md
      - pictures.md
      - page.md
  - Come from elsewhere:
      - libdai.md
      - pgmpy-pyagrum.md
  - Script or embed:
      - command-line.md
      - embedding.md
  - Look up:
      - performance.md
      - limits.md
      - api.md
  - Contribute:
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
