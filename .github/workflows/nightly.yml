# docs/nightly.md says what to set up once, and gives the same steps for any other machine.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Each run carries this as its night. It stays the same in a rerun, which so joins its night.
  CONFORMANCE_NIGHT: run-${{ github.run_id }}

# Two nights at once would each add to the same history, and one would be lost.
concurrency:
  group: nightly-${{ github.ref }}

jobs:
  cpu:
    name: cpu ${{ matrix.shard }}
    runs-on: ubuntu-latest
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/make-room
      - uses: ./.github/actions/tox
      - run: >-
          tox -e cpu -- --tag default --tag nightly
          --backend tosa --backend linalg --backend stablehlo --backend onnxruntime
          --backend coreml --backend coreml-nn --backend libtorch --backend aoti
          --shard ${{ matrix.shard }}/${{ strategy.job-total }} --out runs/cpu-${{ matrix.shard }}
      - uses: ./.github/actions/upload-run
        if: always()
        with:
          name: run-cpu-${{ matrix.shard }}

  # Each has an environment of its own: litert's pins conflict with the others'.
  runtimes:
    name: ${{ matrix.backend }}
    runs-on: ubuntu-latest
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        backend: [executorch, executorch-tosa, ethos-u, openvino, litert]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/make-room
      - uses: ./.github/actions/tox
      - run: tox -e ${{ matrix.backend }} -- --out runs/runtime-${{ matrix.backend }}
      - uses: ./.github/actions/upload-run
        if: always()
        with:
          name: run-${{ matrix.backend }}
      - run: tox -e test-litert
        if: ${{ !cancelled() && matrix.backend == 'litert' }}

  # Every op in float32 on each backend, and in the other types and shapes on three.
  ops:
    name: ops ${{ matrix.backend }} ${{ matrix.dtype }} ${{ matrix.shapes }}
    runs-on: ubuntu-latest
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        backend: [onnxruntime, linalg, tosa]
        dtype: [float32, float16, int64, bool]
        shapes: [static, dynamic]
        include:
          - {backend: stablehlo, dtype: float32, shapes: static}
          - {backend: libtorch, dtype: float32, shapes: static}
          - {backend: aoti, dtype: float32, shapes: static}
          - {backend: openvino, dtype: float32, shapes: static}
          - {backend: executorch, dtype: float32, shapes: static}
          - {backend: executorch-tosa, dtype: float32, shapes: static}
          - {backend: litert, dtype: float32, shapes: static}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/tox
      # Where the manifests do not have the whole run yet, the job only reports.
      - run: >-
          tox exec -e ${{ matrix.backend }} -- conformance ops --backend ${{ matrix.backend }}
          --dtype ${{ matrix.dtype }} --shapes ${{ matrix.shapes }} -n auto
          ${{ ((matrix.dtype != 'float32' && matrix.backend != 'onnxruntime') || matrix.shapes != 'static' ||
          hashFiles(format('ops/conformance/xfail/{0}.yaml', matrix.backend)) == '') && '--report-only' || '' }}
          --out runs/ops-${{ strategy.job-index }}
      - uses: ./.github/actions/upload-run
        if: always()
        with:
          name: run-ops-${{ strategy.job-index }}

  survey:
    name: survey ${{ matrix.shard }}
    runs-on: ubuntu-latest
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/make-room
      - uses: ./.github/actions/tox
      # Many of its cells fail until they are repaired, so the next job is the one that judges.
      - run: >-
          tox -e cpu -- --matrix survey/matrix.yaml --tag nightly --report-only
          --shard ${{ matrix.shard }}/${{ strategy.job-total }} --out runs/survey-${{ matrix.shard }}
      - uses: ./.github/actions/upload-run
        if: always()
        with:
          name: run-survey-${{ matrix.shard }}

  repaired:
    needs: survey
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/tox
      - uses: actions/download-artifact@v8
        with:
          pattern: run-survey-*
          path: runs
          merge-multiple: true
      - run: tox exec -e report -- python survey/summary.py runs/survey-*

  macos:
    name: macos ${{ matrix.backend }}
    runs-on: macos-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        backend: [coreml, coreml-nn]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/tox
      - run: >-
          tox -e ${{ matrix.backend }} -- --tag default --tag nightly
          --out runs/macos-${{ matrix.backend }}
      - uses: ./.github/actions/upload-run
        if: always()
        with:
          name: run-macos-${{ matrix.backend }}

  cuda:
    # Without the variable the job is skipped; it would otherwise wait a day for a runner.
    if: vars.CUDA_RUNNER != ''
    runs-on: [self-hosted, "${{ vars.CUDA_RUNNER }}"]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/tox
      - run: tox -e cuda -- --tag default --tag nightly --out runs/cuda
      - uses: ./.github/actions/upload-run
        if: always()
        with:
          name: run-cuda

  newest:
    name: newest releases (report only)
    needs: cpu
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 300
    continue-on-error: true
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/make-room
      - uses: ./.github/actions/tox
      - run: tox -e newest -- --out runs/newest
      - uses: ./.github/actions/upload-run
        if: always()
        with:
          # Not `run-*`: it must reach neither the history nor the manifests.
          name: newest
      - uses: actions/download-artifact@v8
        if: ${{ !cancelled() }}
        with:
          pattern: run-cpu-*
          path: pinned
          merge-multiple: true
      - name: Compare with the pinned releases, with a bisect command for each change
        if: ${{ !cancelled() }}
        run: |
          .tox/newest/bin/conformance diff pinned runs/newest --markdown | tee -a "$GITHUB_STEP_SUMMARY"
        shell: bash

  report:
    needs: [cpu, runtimes, ops, survey, macos, cuda]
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
      - uses: ./.github/actions/tox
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
        # A job that uploaded nothing leaves no plan, so the report is told what to expect.
        run: |
          mkdir -p runs
          tox -e report -- runs --out site --keep 120 --night "$CONFORMANCE_NIGHT" \
            --expect matrix.yaml --expect survey/matrix.yaml \
            --expect-macos coreml --expect-macos coreml-nn \
            ${{ needs.cuda.result != 'skipped' && '--expect-cuda' || '' }}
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

  manifests:
    needs: [cpu, runtimes, ops, macos, cuda]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/tox
      - uses: actions/download-artifact@v8
        with:
          pattern: run-*
          path: runs
          merge-multiple: true
      - name: Bring the manifests in line
        run: |
          shopt -s nullglob
          tox -e update -- runs/cpu-* runs/runtime-* runs/macos-* runs/cuda* --matrix matrix.yaml
          # The op suite takes its list of ops from torch.
          tox exec -e ops -- conformance update runs/ops-* --matrix ops/matrix.yaml
          git add -- '*/xfail/*.yaml'
          git diff --cached --output manifests.patch
          if [ -s manifests.patch ]; then
            echo "The manifests are out of date. Review the artifact manifests.patch, then:"
            echo
            echo "    git apply manifests.patch"
          else
            echo "The manifests are up to date."
            rm manifests.patch
          fi >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: manifests.patch
          path: manifests.patch
          overwrite: true
          if-no-files-found: ignore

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
