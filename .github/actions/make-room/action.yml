name: Make room
description: Free the disk that full-size models need, on a hosted Linux runner
runs:
  using: composite
  steps:
    - name: Remove toolchains that the matrix does not use
      if: runner.environment == 'github-hosted'
      run: |
        sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
        df -h .
      shell: bash
