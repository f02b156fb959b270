#!/bin/sh
# Remakes every picture here from the real binary. Needs Python 3 and the DejaVu fonts.
set -eu
cd "$(dirname "$0")/.."
cargo build --locked
tools=target/screenshot-tools
[ -d "$tools" ] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check pillow pyte
"$tools/bin/python" -B screenshots/scenes.py target/debug/whylag
