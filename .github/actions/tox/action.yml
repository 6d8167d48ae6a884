name: Install tox
description: Python and tox, which installs everything else
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    - run: python -m pip install tox tox-uv
      shell: bash
