site_name: symvqa
use_directory_urls: false
exclude_docs: "*.py"
hooks: [docs/hooks.py]

theme:
  name: readthedocs
  highlightjs: false
extra_css: [tables.css]

nav:
  - index.md
  - language.md
  - semantics.md
  - detector.md
  - domains.md
  - gradients.md
  - images.md
  - training.md
  - datasets.md
  - evaluation.md
  - generating.md
  - explaining.md
  - architecture.md
  - results.md
  - Reference:
      - reference/python.md
      - reference/commands.md
      - reference/configs.md
      - reference/formats.md
      - reference/methods.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            extensions: [docs/hooks.py:Readable]
            heading_level: 3
            show_bases: false
            show_root_heading: true
            show_source: false
