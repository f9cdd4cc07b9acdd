format: jb-book
root: book/intro
parts:
  - caption: A bounded correction
    chapters:
      - file: book/methods
      - file: notebooks/polymyxin_b
      - file: notebooks/linezolid
      - file: notebooks/tacrolimus
      - file: notebooks/sensitivity
      - file: notebooks/timing
  - caption: A stacking ensemble
    chapters:
      - file: notebooks/olanzapine
  - caption: Past the papers
    chapters:
      - file: notebooks/forecasting
      - file: notebooks/dosing
      - file: notebooks/benchmark
      - file: notebooks/ode_correction
      - file: notebooks/when_it_helps
  - caption: Your own data
    chapters:
      - file: book/first_report
      - file: notebooks/compare
  - caption: Manual
    chapters:
      - file: book/running
      - file: book/data_files
      - file: book/model_files
      - file: book/feature_tables
      - file: book/python
      - file: book/validation
      - file: book/speed
      - file: book/references
