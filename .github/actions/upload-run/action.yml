name: Upload runs
description: Hand runs/ to the job that merges them
inputs:
  name:
    description: The artifact's name, different for each job
    required: true
runs:
  using: composite
  steps:
    - name: Drop files too large for the dashboard, leaving a mark that it shows
      run: |
        df -h .
        mkdir -p runs
        find runs -path '*/cells/*' -type f -size +4M -exec sh -c 'rm "$1" && touch "$1.dropped"' sh {} \;
      shell: bash
    - uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}
        path: runs
        overwrite: true
        retention-days: 7
