site_name: Dunnock
site_description: Find, box and name every bird syllable
use_directory_urls: false # so that the built pages open straight from the disk
exclude_docs: /tools/
hooks: [docs/tools/hooks.py]
watch: [README.md, CHANGELOG.md, src]

theme:
  name: material
  font: false # Its fonts would be fetched from another host.
  palette: { primary: brown, accent: deep orange }
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [manual.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - def_list
  - tables
  - toc: { permalink: true }
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, returns_multiple_items: false }
            extensions: [docs/tools/examples.py]
            filters: ["!^_"]
            line_length: 320 # manual.css wraps the signatures
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_labels: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Dunnock: index.md
      - demo.md
      - glossary.md
  - Guides:
      - guides/which-birds.md
      - guides/survey.md
      - guides/your-species.md
      - guides/one-bird.md
      - guides/papers.md
  - Your files:
      - recordings.md
      - deployments.md
      - labels.md
      - importing.md
      - fetch.md
  - Models:
      - birdnet.md
      - training.md
      - The species recipe: species.md
      - evaluate.md
  - Surveys:
      - survey.md
      - review.md
      - learning.md
      - search.md
      - report.md
      - records.md
      - streams.md
  - One bird:
      - discover.md
      - The syllables recipe: syllables.md
      - syntax.md
      - measure.md
  - The papers:
      - fagerlund.md
      - tonal.md
  - Reference:
      - commands.md
      - python.md
      - parts.md
      - measured.md
      - untested.md
      - changelog.md
  - For developers:
      - developing.md
      - pretraining.md
