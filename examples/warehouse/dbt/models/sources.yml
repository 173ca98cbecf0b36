version: 2
sources:
  - name: field
    schema: main
    tables:
      - name: penguins
