name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: pip install tox
      - name: Run one shard
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        # A failing variant is for the report to judge, against the baseline. A run that wrote no results fails here.
        run: tox -e nightly -- --shard "$SHARD/$SHARDS" --json "shard-$SHARD.json" || test -f "shard-$SHARD.json"
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.json
          retention-days: 3
          overwrite: true

  report:
    needs: shard
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: pip install .
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - name: Get last night's results
        uses: actions/cache/restore@v5
        with:
          path: nightly/results.json
          key: nightly-results-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-results-
      - name: Merge and compare
        run: |
          baseline=()
          if [ -f nightly/results.json ]; then baseline=(--baseline nightly/results.json); fi
          harness merge shards/*.json "${baseline[@]}" --json nightly/results.json \
            --html nightly/index.html --junit nightly/junit.xml --markdown nightly/summary.md
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('nightly/summary.md') != '' }}
        run: cat nightly/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep tonight's results as the next baseline
        if: ${{ !cancelled() && hashFiles('nightly/summary.md') != '' }}
        uses: actions/cache/save@v5
        with:
          path: nightly/results.json
          key: nightly-results-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && hashFiles('nightly/summary.md') != '' }}
        with:
          name: nightly
          path: nightly
          overwrite: true
