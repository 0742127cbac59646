# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
name: test

on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:12
      # mmdebstrap mounts file systems, and QEMU uses the runner's KVM.
      options: --privileged
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates git python3
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: ~/.cache/sefa
          key: sefa-${{ hashFiles('runner/packages.txt', 'runner/sefarun/*') }}
      - run: git config --global --add safe.directory "$PWD"
      - run: scripts/lint
      - run: scripts/test

  bench:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    container:
      image: debian:12
      options: --privileged
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git python3
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - name: Measure
        shell: bash
        run: |
          mkdir figures
          grep -m1 'model name' /proc/cpuinfo >figures/table.md
          scripts/bench --json figures/samples.json --plots figures | tee -a figures/table.md
      - if: always()
        run: cat figures/table.md >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: figures
          path: figures
