#!/bin/sh
# Static, so that it runs in any image, and natively beside an emulated one.
set -eu
cd /cudamatrix/cell
cc -O2 -Wall -Wextra -static -o trace trace.c record.c
