- id: cudamigrate-check
  name: cudamigrate check
  description: Fail if PyTorch code would not run on a GPU.
  entry: cudamigrate check
  language: python
  files: \.(py|ipynb)$
  # One call for all files: a change that spans several is only made when they are named together.
  require_serial: true

- id: cudamigrate-apply
  name: cudamigrate apply
  description: Make PyTorch code run on a GPU.
  entry: cudamigrate apply
  language: python
  files: \.(py|ipynb)$
  require_serial: true
