# Runs the matrix every night, and publishes the dashboard on GitHub Pages.
# Once, in the repository's Settings under Pages, choose GitHub Actions as the source.
name: Conformance

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
  # So that the first push gives a dashboard.
  push:
    # Without this, every tag would start a night too: `paths` does not apply to tags.
    branches: ["**"]
    paths: [.github/workflows/conformance.yml]

permissions:
  contents: read

env:
  # Each run carries this as its night. It stays the same in a rerun, which so joins its night.
  CONFORMANCE_NIGHT: run-${{ github.run_id }}

# Two nights at once would each add to the same history, and one would be lost.
concurrency:
  group: conformance-${{ github.ref }}

jobs:
  cells:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        # For more machines, write [1, 2, 3].
        shard: [1]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Make room for models, by removing toolchains that they do not use
        if: runner.environment == 'github-hosted'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - uses: actions/setup-python@v6
        with:
          python-version: "@PYTHON@"
      - run: python -m pip install uv && uv pip install --system -r @REQUIREMENTS@
      - run: >-
          conformance run --require --tag default --tag nightly
          --shard ${{ matrix.shard }}/${{ strategy.job-total }} --out runs/${{ matrix.shard }}
      - name: Drop files too large for the dashboard, leaving a mark that it shows
        if: always()
        run: |
          mkdir -p runs
          find runs -path '*/cells/*' -type f -size +4M -exec sh -c 'rm "$1" && touch "$1.dropped"' sh {} \;
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: run-${{ matrix.shard }}
          path: runs
          overwrite: true
          retention-days: 7

  report:
    needs: cells
    # A night on which cells failed is the one that most needs its dashboard.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    outputs:
      # deploy-pages refuses two artifacts of one name, and a rerun would add the second.
      site: site-${{ github.run_attempt }}
      history: ${{ steps.history.outputs.commit }}
      page: ${{ steps.page.outputs.digest }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "@PYTHON@"
      - run: python -m pip install uv && uv pip install --system -r @REQUIREMENTS@
      - uses: actions/download-artifact@v8
        with:
          pattern: run-*
          path: runs
          merge-multiple: true
      - name: Fetch the history
        id: history
        # If the remote cannot be asked this fails, and does not start an empty history.
        run: |
          branch=$(git ls-remote origin refs/heads/dashboard-history)
          if [ -n "$branch" ]; then
            git fetch --depth 1 origin dashboard-history
            git archive --prefix site/history/ FETCH_HEAD | tar -x
            echo "commit=$(git rev-parse FETCH_HEAD)" >> "$GITHUB_OUTPUT"
          fi
        shell: bash
      - name: Merge and summarize
        run: |
          mkdir -p runs
          conformance report runs --out site --keep 120 --expect matrix.yaml --night "$CONFORMANCE_NIGHT"
          cat site/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Note what the live page should be
        id: page
        run: echo "digest=$(sha256sum < site/index.html)" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-pages-artifact@v5
        with:
          name: site-${{ github.run_attempt }}
          path: site
          # As long as the runs: by default it would be gone before a rerun on the next day.
          retention-days: 7

  # The two jobs that can write run none of the project's code and install nothing.
  history:
    needs: report
    if: >-
      !cancelled() && needs.report.result == 'success' &&
      (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch)
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: ${{ needs.report.outputs.site }}
      - name: Replace the branch with one commit, so that old logs do not pile up in git
        # The lease keeps a rerun of this job alone from undoing the nights since.
        env:
          GH_TOKEN: ${{ github.token }}
          FETCHED: ${{ needs.report.outputs.history }}
        run: |
          tar -xf artifact.tar
          cd history
          gh auth setup-git
          git init --quiet --initial-branch dashboard-history
          git add --all
          git -c user.name=nightly -c user.email=nightly@users.noreply.github.com \
            commit --quiet --message "Keep the dashboard's history"
          git push --force-with-lease="dashboard-history:$FETCHED" \
            "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" dashboard-history

  pages:
    needs: [report, history]
    if: ${{ !cancelled() && needs.history.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - uses: actions/deploy-pages@v5
        id: deployment
        with:
          artifact_name: ${{ needs.report.outputs.site }}
      - name: Check that the live page shows this night
        # A deployment is named by its commit, and Pages is reported to drop a second of one name.
        env:
          GH_TOKEN: ${{ github.token }}
          ADDRESS: ${{ steps.deployment.outputs.page_url }}
          DIGEST: ${{ needs.report.outputs.page }}
        run: |
          if [ "$(gh api "repos/$GITHUB_REPOSITORY/pages" --jq .public)" = false ]; then
            echo "::notice::The site is private, so its live page cannot be checked."
            exit 0
          fi
          # Pages' cache may keep the old page for ten minutes.
          for try in {1..24}; do
            live=$(curl --silent --location --max-time 10 "${ADDRESS%/}/index.html?$try" | sha256sum) || true
            [ "$live" = "$DIGEST" ] && exit 0
            sleep 30
          done
          echo "::error::$ADDRESS does not show $CONFORMANCE_NIGHT. The history has it. Push a commit, and run this workflow again."
          exit 1
