# A GitHub Actions workflow that fails when a checkpoint denoises your pairs worse than it did.
# Copy it to .github/workflows/, and make the baseline once, to be committed with the pictures:
#   denoiser eval pairs/ --model camera.safetensors --precision fp32 --json baseline.json
name: Denoising quality

on: [push, pull_request]

permissions:
  contents: read

jobs:
  eval:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: |
          pip install torch --index-url https://download.pytorch.org/whl/cpu
          pip install vendor/denoiser_cli-*.whl  # your pinned build of denoiser: "python -m build" makes it
      # fp32 keeps the scores independent of which CPU the job lands on.
      - name: Score
        run: >-
          denoiser eval pairs/ --model camera.safetensors --precision fp32
          --min-psnr 35 --baseline baseline.json
          --json scores.json --markdown scores.md --report report.html
      - name: Show the table
        if: always() && hashFiles('scores.md') != ''
        run: cat scores.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: denoising-report
          path: |
            scores.json
            report.html
