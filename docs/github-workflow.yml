# Copy to .github/workflows/, and set the repository variable CUDAMIGRATE_SOURCE to where pip finds
# cudamigrate: "git+" and the URL of its repository, with "@" and a commit to pin it.
name: GPU readiness

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  cudamigrate:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install cudamigrate
        env:
          SOURCE: ${{ vars.CUDAMIGRATE_SOURCE }}
        run: python -m pip install "$SOURCE"
      - name: Annotate the code
        run: cudamigrate check . --format github
      - name: Write the job summary
        if: failure()
        run: cudamigrate check . --format markdown >> "$GITHUB_STEP_SUMMARY"
