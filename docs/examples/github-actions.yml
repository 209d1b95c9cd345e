# Copy to .github/workflows/ in a fork of pollbench. The runner reaches the hosts of lab.yml by SSH.
name: performance
on: pull_request
jobs:
  compare:
    # A pull request's code runs as root on the lab, so keep this to a private repository.
    runs-on: [self-hosted, lab]
    timeout-minutes: 180
    env:
      LAB: /etc/pollbench/lab.yml
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Measure the pull request against its base
        run: docs/examples/compare-builds.sh "$LAB" "origin/$GITHUB_BASE_REF" results/ci
      - name: Show the summary
        if: always() && hashFiles('results/ci/summary.md') != ''
        run: cat results/ci/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: pollbench-report
          path: results/ci
