#!/bin/sh
# compile.sh HEADER DEPFILE CLANG ARGUMENT...
# Embedding the bytes, rather than a skeleton, spares hosts a bpftool that fits their kernel.
set -e
header=$1 depfile=$2
shift 2
"$@" -target bpf -O2 -g -Wall -Wextra -MD -MF "$depfile" -MT "$header" -c -o "$header.o"
od -An -v -tu1 "$header.o" | sed 's/[0-9][0-9]*/&,/g' >"$header"
