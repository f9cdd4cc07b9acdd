title: Predicting drug concentrations
author: the pkbook contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [_build, .venv, "**.ipynb_checkpoints"]

execute:
  execute_notebooks: "off"  # papermill has run them
  stderr_output: error

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

sphinx:
  recursive_update: true
  config:
    # Jupyter Book's own list, less sphinx_thebe, which throws a JavaScript error on every page.
    extensions:
      - sphinx_togglebutton
      - sphinx_copybutton
      - myst_nb
      - jupyter_book
      - sphinx_comments
      - sphinx_external_toc
      - sphinx_design
      - sphinx_book_theme
      - sphinx_multitoc_numbering
      - sphinx.ext.mathjax
      - sphinx-mathjax-offline
    nb_render_markdown_format: myst
    myst_heading_anchors: 3
    html_static_path: [book/_static]
    html_css_files: [results.css, book.css]
    html_theme_options:
      navbar_persistent: []  # otherwise the phone menu does not open
